package metrics

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/input/clusterfile"
)

var noon = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)

// A log is written by a test, and folded as it goes.
type log struct {
	testing.TB
	*Recorder
	state *cluster.State
	time  time.Time
	open  []event.Event
}

func newLog(t testing.TB, r *Recorder, budgets string) *log {
	l := &log{TB: t, Recorder: r, state: cluster.New(), time: noon}
	l.configure(budgets)
	return l
}

func (l *log) add(events ...event.Event) {
	if err := event.ApplyAll(l.state, l.time, events); err != nil {
		l.Fatal(err)
	}
	l.open = append(l.open, events...)
}

// pass commits what has been added, and lets time go by.
func (l *log) pass(d time.Duration) {
	l.Observe(event.Commit{Time: l.time, Events: l.open}, l.state)
	l.time, l.open = l.time.Add(d), l.open[:0]
}

func (l *log) configure(budgets string) {
	c, err := clusterfile.Parse([]byte("budgets: " + budgets))
	if err != nil {
		l.Fatal(err)
	}
	c.Budgets = c.Budgets.Identify(l.state.Config.Budgets, l.state.Budgets.History().Highest)
	l.add(event.ConfigApplied{Revision: l.state.Revision + 1, Config: c})
}

func (l *log) join(name work.NodeName, pool work.Pool, gpus int) {
	l.add(event.NodeJoined{
		Inventory: work.Inventory{
			Node: name, Pool: pool, Devices: make([]string, gpus), CPUs: 16 * unit.CPU, Memory: 64 * unit.GiB,
		},
	})
}

func (l *log) submit(budget string, class work.Class, pool work.Pool, workers int, worker work.Resources) work.JobID {
	shape := work.Shape{Budget: l.state.Budgets.ByPath(budget).ID, Class: class, Workers: workers, Worker: worker}
	l.add(event.JobSubmitted{Job: l.state.LastJob + 1, Home: pool, Spec: work.Spec{Shape: shape}})
	return l.state.LastJob
}

// slots returns room for all of a job's workers on one node, or nil.
func (l *log) slots(j *cluster.Job, n *cluster.Node) (slots []work.Slot) {
	var room cluster.Room
	room.CopyFrom(&n.Open)
	if room.Fits(j.Worker.On(n.Size)) >= j.Workers {
		for range j.Workers {
			slots = append(slots, room.Carve(n.Node, j.Worker.On(n.Size)))
		}
	}
	return slots
}

func (l *log) start(id work.JobID, node work.NodeName) {
	j := l.state.Job(id)
	attempt := work.AttemptID{Job: id, Number: j.Attempts + 1}
	l.add(event.AttemptPlaced{Attempt: attempt, Slots: l.slots(j, l.state.Node(node))},
		event.AttemptStarted{Attempt: attempt, At: l.time})
}

func (l *log) end(id work.JobID, outcome work.Outcome) {
	a := l.state.Job(id).Attempt
	l.add(event.AttemptEnded{
		Run:   work.Run{Attempt: a.ID, Outcome: outcome, StartedAt: a.StartedAt, NoticeAt: l.time, EndedAt: l.time},
		Nodes: a.Nodes(),
	})
	if outcome.ClustersFault() {
		l.add(event.JobRequeued{Job: id})
	} else {
		l.add(event.JobEnded{Job: id})
	}
}

func gpus(n unit.GPUs) work.Resources { return work.Resources{GPUs: n * unit.GPU} }

func gpuHours(n unit.GPUs) unit.GPUTime { return (n * unit.GPU).For(time.Hour) }

var nearly = cmpopts.EquateApprox(0, 1e-3)

func TestFiguresOfACaseWorkedByHand(t *testing.T) {
	l := newLog(t, Hourly(), "[{name: a, hp_limit: 4}]")
	l.join("n1", "A100", 4)
	l.join("n2", "A100", 4)

	// Two GPUs are idle on each node, and job 3 wants four on one. Half the GPUs asked for are its.
	l.start(l.submit("a", work.HP, "A100", 1, gpus(2)), "n1")
	l.start(l.submit("a", work.Spot, "A100", 1, gpus(2)), "n2")
	l.submit("a", work.Budgeted, "A100", 1, gpus(4))
	l.pass(time.Hour)

	// It evicts the spot job, which waits beside two idle GPUs. The hp limit holds job 4 back.
	// Eight of the twelve GPUs asked for are now in workers of four.
	l.end(2, work.Evicted)
	l.start(3, "n2")
	l.submit("a", work.HP, "A100", 1, gpus(4))
	l.pass(3 * time.Hour)

	// The spot job takes the whole node's place, which leaves two GPUs on each again.
	l.end(3, work.Succeeded)
	l.start(2, "n2")
	l.pass(time.Hour)

	figures := Figures{
		Idle:                   gpuHours(4 + 2*3 + 4),
		Fragmentation:          new((4*0.5 + (2*3+4)*8/12.0) / 14),
		Stranded:               gpuHours(4 + 2*3),
		StrandedForSpot:        gpuHours(2 * 3),
		WaitingDespiteFreeMean: new(4 / 5.0),
		FirstWaits:             4, // of none, none, an hour, and four hours so far
		NotStarted:             1,
		FirstWaitMean:          new(75 * time.Minute),
		FirstWaitP95:           new(4 * time.Hour),
		SlowdownMean:           new(4 / 3.0),
		Attempts:               4,
		Evictions:              1,
		PreemptionRate:         new(0.25),
	}
	want := Report{Start: noon, End: l.time, Total: figures, Pools: []PoolFigures{{"A100", figures}}}
	if diff := cmp.Diff(want, l.Report(unit.Day, l.time), nearly); diff != "" {
		t.Error(diff)
	}

	// Job 4 was submitted before the last hour, and still counts in it.
	if got := l.Report(time.Minute, l.time); !got.Start.Equal(noon.Add(4*time.Hour)) || got.Total.Stranded != 0 ||
		*got.Total.FirstWaitMean != 4*time.Hour {
		t.Errorf("the last hour is %+v", got)
	}
}

func TestFragmentationCountsFractionsCPUsAndMemory(t *testing.T) {
	running := work.Resources{GPUs: 700, CPUs: 12 * unit.CPU, Memory: 48 * unit.GiB} // leaves 1.3 GPUs
	for worker, unusable := range map[work.Resources]unit.GPUs{
		{GPUs: 300}:                        0,
		{GPUs: 500}:                        300,
		{GPUs: 1000}:                       300,
		{GPUs: 2000}:                       1300,
		{GPUs: 300, CPUs: 5 * unit.CPU}:    1300,
		{GPUs: 300, Memory: 17 * unit.GiB}: 1300,
		{GPUs: 1000, CPUs: work.NodeShare}: 1300,
	} {
		l := newLog(t, Hourly(), "[{name: a}]")
		l.join("n1", "A100", 2)
		l.start(l.submit("a", work.Spot, "A100", 1, running), "n1")
		for range recentJobs {
			l.submit("a", work.Spot, "A100", 1, worker)
		}
		l.pass(time.Hour)
		if got, want := *l.Report(unit.Day, l.time).Total.Fragmentation, float64(unusable)/1300; got != want {
			t.Errorf("for workers of %+v it is %g, want %g", worker, got, want)
		}
	}
}

func TestALargePoolIsSurveyedOverSeveralCommits(t *testing.T) {
	l := newLog(t, Hourly(), "[{name: a}]")
	for i := range 3 * surveyPace {
		l.join(work.NodeName(fmt.Sprint(i)), "A100", 1+min(1, i/surveyPace))
	}
	l.submit("a", work.Spot, "A100", 1, gpus(2))
	for _, want := range []float64{1, 1 / 3.0, 1 / 5.0, 1 / 5.0} {
		l.pass(time.Hour)
		if got := *l.Report(time.Hour, l.time).Total.Fragmentation; !cmp.Equal(got, want, nearly) {
			t.Errorf("at %s it is %g, want %g", l.time, got, want)
		}
	}
}

func TestOnlyTheSpanIsKept(t *testing.T) {
	l := newLog(t, Hourly(), "[{name: a}]")
	l.join("n1", "A100", 1)
	for range 4 {
		l.end(l.run("n1"), work.Succeeded)
		l.pass(Span - time.Hour)
	}
	got := l.Report(2*Span, l.time)
	if got.End.Sub(got.Start) != Span || got.Total.Idle != unit.GPU.For(Span) || got.Total.Attempts != 1 {
		t.Errorf("the report is %+v", got)
	}
	if kept := len(l.pools["A100"].tallies); kept > int(Span/time.Hour)+1 {
		t.Errorf("%d hours are kept", kept)
	}
}

func (l *log) run(node work.NodeName) work.JobID {
	id := l.submit("a", work.Budgeted, "A100", 1, gpus(1))
	l.start(id, node)
	return id
}

// BenchmarkCommit takes a job through its life, in one commit for its start and one for its end.
func BenchmarkCommit(b *testing.B) {
	for _, size := range []struct{ nodes, queued int }{{100, 1000}, {12_500, 1_000_000}} {
		b.Run(fmt.Sprintf("nodes=%d/queued=%d", size.nodes, size.queued), func(b *testing.B) {
			l := newLog(b, Hourly(), "[{name: a, gpu_limit: 64}]")
			for i := range size.nodes {
				l.join(work.NodeName(fmt.Sprint(i)), "A100", 8)
			}
			for i := range size.queued {
				l.submit("a", work.Budgeted, "A100", 1+i%100, gpus(1<<(i/100%4)))
			}
			l.pass(time.Second)
			for b.Loop() {
				id := l.run("0")
				l.pass(time.Second)
				l.end(id, work.Succeeded)
				l.pass(time.Second)
			}
		})
	}
}
