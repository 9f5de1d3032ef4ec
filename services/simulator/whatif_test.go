package simulator

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/input/clusterfile"
	"github.com/ebb-scheduler/ebb/services/placement"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/recording"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/replay"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

var dayOne = time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)

// busyDay is a day of jobs of every class, on four nodes that they overload.
func busyDay(seed uint64) *trace.Trace {
	random, t := rand.New(rand.NewPCG(seed, 0)), &trace.Trace{}
	for i := range 4 {
		t.Nodes = append(t.Nodes, trace.Node(work.NodeName(fmt.Sprint("n", i)), "A100", 8, 64*unit.CPU, 0))
	}
	for i := range 200 {
		j := trace.Job{
			Name: fmt.Sprint(i), Budget: []string{"vision/robots", "speech"}[random.IntN(2)],
			User:  fmt.Sprint("user", random.IntN(3)),
			Class: work.Class(1 + random.IntN(4)), Workers: 1 + random.IntN(2), GPUs: unit.GPU << random.IntN(3),
			CPUs:     unit.CPU,
			Priority: random.IntN(2), NoRequeue: random.IntN(10) == 0,
			Submit:   time.Duration(random.Int64N(int64(unit.Day))),
			Duration: time.Duration(random.Int64N(int64(3 * time.Hour))),
		}
		if j.Class == work.Budgeted && random.IntN(2) == 0 {
			j.MinRuntime = new(30 * time.Minute)
		}
		if random.IntN(4) == 0 {
			j.MinWorkers = 1
		}
		t.Jobs = append(t.Jobs, j)
	}
	trace.SortJobs(t.Jobs)
	return t
}

func logOf(t *testing.T, w *trace.Trace, s replay.Settings) codec.Commits {
	t.Helper()
	var commits []event.Commit
	s.Start, s.Watch = unit.Earlier(s.Start, dayOne), func(commit event.Commit, _ placement.Service) {
		commits = append(commits, commit)
	}
	if _, err := replay.Run(t.Context(), w, s); err != nil {
		t.Fatal(err)
	}
	return func(yield func(event.Commit, error) bool) {
		for _, commit := range commits {
			if !yield(commit, nil) {
				return
			}
		}
	}
}

func compare(t *testing.T, log codec.Commits, o WhatIfOptions) *Comparison {
	t.Helper()
	c, err := WhatIf(t.Context(), log, o)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func sameFigures(t *testing.T, want, got recording.Figures) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(recording.ClassFigures{}), cmpopts.EquateApprox(0, 1e-6)); diff != "" {
		t.Error(diff)
	}
}

func TestASimulatedLogIsReplayedToTheSameSchedule(t *testing.T) {
	for i, policy := range []config.Policy{
		config.Ebb, config.Ebb, config.Ebb, config.GFS, config.Static, config.FCFS, config.EASY, config.SRPT,
	} {
		t.Run(string(policy), func(t *testing.T) {
			s := replay.Settings{Config: config.Default(), Until: time.Duration(i%2) * 20 * time.Hour} // to the end, or cut off
			s.Config.Policy = policy
			dir := t.TempDir()
			c := compare(t, logOf(t, busyDay(uint64(i)), s), WhatIfOptions{OutDir: dir})
			sameFigures(t, c.Columns[0].Figures, c.Columns[1].Figures)
			recorded, _ := os.ReadFile(filepath.Join(dir, "recorded", "runs.csv"))
			replayed, _ := os.ReadFile(filepath.Join(dir, "replayed", "runs.csv"))
			if bytes.Count(recorded, []byte("\n")) < 100 || (policy == config.Ebb && c.Columns[0].Evictions < 10) {
				t.Errorf("too little happened to prove anything: %+v", c.Columns[0].Figures)
			}
			if diff := cmp.Diff(string(recorded), string(replayed)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAnAlternativeGivesWhatThatPolicyWouldHaveRecorded(t *testing.T) {
	w, s := busyDay(1), replay.Settings{Config: config.Default()}
	for i := range w.Jobs {
		w.Jobs[i].NoRequeue = false // or an eviction would hide how much work it had
	}
	period := WhatIfOptions{
		From: dayOne.Add(6 * time.Hour), To: dayOne.Add(22 * time.Hour), Policies: []config.Policy{config.Static},
	}
	c := compare(t, logOf(t, w, s), period)
	s.Config.Policy = config.Static
	want, got := compare(t, logOf(t, w, s), period).Columns[0].Figures, c.Columns[2].Figures
	if got.AsRecorded == got.Jobs || got.Jobs > 150 {
		t.Errorf("the policy changed nothing, or the period left nothing out: %+v", got)
	}
	want.AsRecorded = got.AsRecorded
	sameFigures(t, want, got)
}

func TestWhatWasDoneToTheClusterIsDoneAgain(t *testing.T) {
	w := busyDay(2)
	configs := make([]config.Config, 2)
	for i, document := range []string{
		"budgets: [{name: vision, hp_limit: 16, children: [{name: robots, hp_limit: 16}]}, {name: speech, hp_limit: 16}]",
		"budgets: [{name: sight, formerly: vision, share: 3, hp_limit: 8, children: [{name: robots, hp_limit: 8}]}, {name: speech, hp_limit: 16}]",
	} {
		var err error
		if configs[i], err = clusterfile.Parse([]byte(document)); err != nil {
			t.Fatal(err)
		}
	}
	for i := range w.Jobs {
		j := &w.Jobs[i]
		j.Recorded = &trace.Recorded{Leave: time.Duration(i) * time.Second, Request: work.Request{
			User: j.User, Class: j.Class, Workers: &j.Workers, WorkerGPUs: &j.GPUs, NoRequeue: j.NoRequeue,
			TimeLimit: time.Duration(i%3) * time.Hour,
		}}
		if j.Class == work.Spot && i%2 == 0 {
			j.Recorded.Request.Guarantee = new(4 * time.Hour)
		}
		if i%7 == 0 {
			j.Recorded.CancelAt = new(j.Submit + time.Duration(i)*time.Minute/4)
		}
		if j.Submit >= 8*time.Hour {
			j.Budget = strings.Replace(j.Budget, "vision", "sight", 1)
		}
	}
	configure := func(at time.Duration, c config.Config) replay.Change {
		return replay.Change{At: at, Do: func(now time.Time, p placement.Service) error {
			_, err := p.Configure(now, c, "", "")
			return err
		}}
	}
	join := func(at time.Duration, node work.Inventory) replay.Change {
		return replay.Change{At: at, Do: func(now time.Time, p placement.Service) error {
			_, err := p.Heartbeat(now, placement.Report{Inventory: node})
			return err
		}}
	}
	log := logOf(t, w, replay.Settings{Until: unit.Day, Script: []replay.Change{
		configure(0, configs[0]), join(0, w.Nodes[0]), join(0, w.Nodes[1]), join(3*time.Hour, w.Nodes[2]),
		configure(8*time.Hour, configs[1]),
		{At: 10 * time.Hour, Do: func(now time.Time, p placement.Service) error {
			return p.Drain(now, event.NodeDrainOrdered{Node: "n1", Deadline: now.Add(10 * time.Minute)})
		}},
		{At: 14 * time.Hour, Do: func(now time.Time, p placement.Service) error { return p.Resume(now, "n1", "") }},
		{At: 16 * time.Hour, Do: func(now time.Time, p placement.Service) error {
			return p.Drain(now, event.NodeDrainOrdered{Node: "n0", Deadline: now})
		}},
		{At: 17 * time.Hour, Do: func(now time.Time, p placement.Service) error { return p.Resume(now, "n0", "") }},
	}})
	log = asOutage(log, "n0")

	stricter, err := clusterfile.Parse([]byte("budgets: [{name: speech}]\nspot: {guarantees: [2h]}"))
	if err != nil {
		t.Fatal(err)
	}
	c := compare(t, log, WhatIfOptions{Config: &stricter})
	sameFigures(t, c.Columns[0].Figures, c.Columns[1].Figures)
	if c.Columns[0].Removals == 0 || !strings.Contains(strings.Join(c.Assumptions, " "), "(outages: 1)") {
		t.Errorf("nothing was drained or lost: %+v %q", c.Columns[0].Figures, c.Assumptions)
	}
	if other := c.Columns[2]; other.LeftOut == 0 || other.Jobs+other.LeftOut != c.Columns[0].Jobs {
		t.Errorf("a budget with no hp_limit took its hp jobs: %+v", other.Figures)
	}
	for _, left := range c.LeftOut {
		if !strings.Contains(left.Reason, "hp_limit of budget speech") {
			t.Errorf("job %s is left out: %s", left.Job, left.Reason)
		}
	}
}

// asOutage tells of a node's drain as if the node had been lost, which no simulated node is.
func asOutage(log codec.Commits, node work.NodeName) codec.Commits {
	return func(yield func(event.Commit, error) bool) {
		for commit, err := range log {
			commit.Events = codec.Each(commit.Events, func(e event.Event) event.Event {
				if !slices.Contains(event.NodesOf(e), node) {
					return e
				}
				switch e.(type) {
				case event.NodeDrainOrdered:
					return event.NodeWithdrawn{Node: node}
				case event.NodeDrainBegan:
					return event.NodeLost{Node: node}
				case event.NodeResumed:
					return event.NodeReturned{Node: node}
				}
				return e
			})
			if !yield(commit, err) {
				return
			}
		}
	}
}
