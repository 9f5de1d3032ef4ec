package core_test

import (
	"slices"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/core"
)

// A machine is switched off with a job on it. The next day placement orders the attempt to stop,
// for whatever has fallen due, before it hears that the attempt is long gone.
func TestAnOrderToStopDoesNotHideAnEarlierLoss(t *testing.T) {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	lostAt, nextDay := start.Add(10*time.Minute), start.Add(unit.Day)
	node := work.Inventory{
		Node: "n", AgentID: "a", Pool: "A100", Devices: []string{"GPU-0"}, CPUs: unit.CPU, Memory: unit.GiB,
	}
	changed := node
	changed.Devices = []string{"GPU-1"}
	worker := work.WorkerID{Attempt: work.AttemptID{Job: 1, Number: 1}}

	for name, story := range map[string]struct {
		timeLimit time.Duration
		rival     bool
		returnsAs work.Inventory
	}{
		"time limit":    {timeLimit: 4 * time.Hour, returnsAs: node},
		"eviction":      {rival: true, returnsAs: node},
		"new inventory": {returnsAs: changed},
	} {
		t.Run(name, func(t *testing.T) {
			c := core.New()
			hear := func(now time.Time, inventory work.Inventory, workers ...work.WorkerReport) {
				if _, err := c.Heartbeat(now, core.Report{Inventory: inventory, Workers: workers}); err != nil {
					t.Fatal(err)
				}
				c.Tick(now)
			}
			submit := func(now time.Time, r work.Request) {
				r.Command = []string{"train"}
				if _, err := c.Submit(now, r); err != nil {
					t.Fatal(err)
				}
				c.Tick(now)
			}
			c.Lead(start)
			hear(start, node)
			submit(start, work.Request{TimeLimit: story.timeLimit})
			hear(start, node, work.WorkerReport{WorkerID: worker, StartedAt: start})

			c.Lead(nextDay)
			if story.rival {
				submit(nextDay, work.Request{Class: work.HP})
			}
			hear(nextDay, story.returnsAs, work.WorkerReport{WorkerID: worker, StartedAt: start})
			if c.State().Job(1).Attempt.Stop == nil {
				t.Fatal("no stop was ordered")
			}
			c.Take()
			hear(nextDay, story.returnsAs, work.WorkerReport{
				WorkerID: worker, StartedAt: start, Exit: work.Lost, ExitedAt: lostAt,
			})

			decided := c.Take()
			if ended, _ := decided[0].(event.AttemptEnded); ended.Outcome != work.NodeLost ||
				ended.Used() != lostAt.Sub(start) {
				t.Errorf("it ended as %s after %s, want a lost node after %s",
					ended.Outcome, ended.Used(), lostAt.Sub(start))
			}
			if !slices.Contains(decided, event.Event(event.JobRequeued{Job: 1})) {
				t.Errorf("the job was not requeued: %v", decided)
			}
		})
	}
}
