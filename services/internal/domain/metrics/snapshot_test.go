package metrics

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

func TestARecorderRestoredAgainAndAgainReportsTheSame(t *testing.T) {
	// The pools of the second cluster take more than one commit to survey.
	for _, nodes := range []int{6, 5 * surveyPace} {
		c := chaos{random: rand.New(rand.NewPCG(1, 0)), submitted: map[work.Pool][]work.Shape{}}
		c.log = newLog(t, Hourly(), c.budgets())
		for i := range nodes {
			c.join(work.NodeName(fmt.Sprint(i)), chaosPools[i%2], 4)
		}
		resumed := Hourly()
		for commit := range 300 {
			for range c.random.IntN(8) {
				c.act()
			}
			resumed.Observe(event.Commit{Time: c.time, Events: c.open}, c.state)
			c.pass(time.Duration(c.random.IntN(200_000)) * time.Millisecond)
			if c.random.IntN(3) == 0 {
				saved := resumed.Snapshot()
				resumed = Hourly()
				if err := resumed.Restore(saved, c.state); err != nil {
					t.Fatal(err)
				}
			}
			if diff := cmp.Diff(c.Report(Span, c.time), resumed.Report(Span, c.time)); diff != "" {
				t.Fatalf("%d nodes, commit %d: the reports differ (-folded +restored):\n%s", nodes, commit, diff)
			}
		}
		if diff := cmp.Diff(c.Snapshot(), resumed.Snapshot(), cmp.AllowUnexported(Tally{})); diff != "" {
			t.Errorf("%d nodes: the snapshots differ (-folded +restored):\n%s", nodes, diff)
		}
	}
}

func TestASnapshotOfAnotherClusterIsRefused(t *testing.T) {
	l := newLog(t, Hourly(), "[{name: a}]")
	l.join("n1", "A100", 4)
	for name, saved := range map[string]PoolSnapshot{
		"node":       {Nodes: []work.NodeName{"n2"}},
		"job":        {SubmittedAt: map[work.JobID]int64{1: 0}},
		"survey":     {Workers: []WorkerKind{{Surveyed: 1}}},
		"submission": {Recent: []Submission{{}}},
	} {
		if Hourly().Restore(Snapshot{Pools: map[work.Pool]PoolSnapshot{"A100": saved}}, l.state) == nil {
			t.Errorf("an impossible %s was restored", name)
		}
	}
}
