package thrash_test

import (
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/scheduler/thrash"
)

const limit = 0.1

// A watch is a gauge on a pool of eight GPUs, some of which one job holds.
type watch struct {
	thrash.Gauge
	t     *testing.T
	now   time.Time
	state *cluster.State
}

func newWatch(t *testing.T, class work.Class, held int) *watch {
	w := &watch{t: t, now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), state: cluster.New()}
	c := config.Default()
	c.Budgets = c.Budgets.Identify(nil, 0)
	worker := work.Resources{GPUs: unit.GPUs(held) * unit.GPU}
	w.apply(event.ConfigApplied{Revision: 1, Config: c})
	w.apply(event.NodeJoined{Inventory: work.Inventory{Node: "n", Pool: "A100", Devices: make([]string, 8)}})
	w.apply(event.JobSubmitted{
		Job: 1, Home: "A100", Spec: work.Spec{Shape: work.Shape{Budget: 1, Class: class, Workers: 1, Worker: worker}},
	})
	slot := work.Slot{Node: "n", Resources: worker, Devices: []int{0, 1, 2, 3, 4, 5, 6, 7}[:held]}
	w.apply(event.AttemptPlaced{Attempt: work.AttemptID{Job: 1, Number: 1}, Slots: []work.Slot{slot}})
	w.Sample(w.now, w.pool())
	return w
}

func (w *watch) pool() *cluster.Pool { return w.state.Pool("A100") }

func (w *watch) apply(e event.Event) {
	if err := w.state.Apply(w.now, e); err != nil {
		w.t.Fatal(err)
	}
}

// run lets hours pass, in each of which one eviction costs the whole pool some time, if any.
// It returns the verdicts.
func (w *watch) run(hours int, lost time.Duration) (verdicts []event.Event) {
	for range hours {
		if lost > 0 {
			w.Lose(w.pool().Capacity, lost)
		}
		w.now = w.now.Add(time.Hour)
		w.Sample(w.now, w.pool())
		if e := w.Verdict(w.pool(), limit); e != nil {
			w.apply(e)
			verdicts = append(verdicts, e)
		}
	}
	return verdicts
}

func TestABusyPoolBacksOffAndResumesAtHalfTheLimit(t *testing.T) {
	w := newWatch(t, work.Budgeted, 8)
	verdicts := w.run(48, 15*time.Minute)
	if len(verdicts) != 1 {
		t.Fatalf("losing a quarter gave %+v, want one back-off", verdicts)
	}
	// Half a checkpoint interval and a restart are a tenth of that.
	if e, _ := verdicts[0].(event.PreemptionBackedOff); e.LostShare <= limit ||
		e.MinSlice != 10*(30*time.Minute+40*time.Second) {
		t.Errorf("it backed off with %+v", verdicts[0])
	}
	verdicts = w.run(96, 4*time.Minute)
	if len(verdicts) > 0 {
		t.Fatalf("losing a fifteenth gave %+v, want no change", verdicts)
	}
	verdicts = w.run(48, 0)
	if len(verdicts) != 1 || w.pool().MinSlice != 0 {
		t.Fatalf("losing nothing gave %+v, want it to resume", verdicts)
	}
}

func TestNoBackOff(t *testing.T) {
	for name, c := range map[string]struct {
		class       work.Class
		held, hours int
		lost        time.Duration
	}{
		"with room to spare":       {work.Budgeted, 6, 48, 30 * time.Minute},
		"when spot work fills it":  {work.Spot, 8, 48, 30 * time.Minute},
		"below the limit":          {work.Budgeted, 8, 96, 5 * time.Minute},
		"for two costly evictions": {work.Budgeted, 8, 2, 8 * time.Hour},
		"in a young pool":          {work.Budgeted, 8, 4, 15 * time.Minute},
	} {
		if verdicts := newWatch(t, c.class, c.held).run(c.hours, c.lost); len(verdicts) > 0 {
			t.Errorf("%s: got %+v", name, verdicts)
		}
	}
}

func TestSwitchingTheGuardOffResumesAtOnce(t *testing.T) {
	w := newWatch(t, work.Budgeted, 8)
	w.run(48, 50*time.Minute)
	if _, resumed := w.Verdict(w.pool(), 1).(event.PreemptionResumed); !resumed {
		t.Error("it stays backed off with a limit of 1")
	}
}
