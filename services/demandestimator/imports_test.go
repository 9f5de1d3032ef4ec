package demandestimator_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
)

// day is one in which every sample had a burst that has ended again.
func (e *estimator) day(daysAgo int, burst float64) *ebbv1.ImportDemandRequest {
	levels, peaks := make([]float64, 288), slices.Repeat([]float64{burst}, 288)
	return &ebbv1.ImportDemandRequest{
		Pool: "A", StartTime: codec.EncodeTime(e.now.Truncate(unit.Day).AddDate(0, 0, -daysAgo)), LevelGpus: levels,
		PeakGpus: peaks,
		Organizations: []*ebbv1.OrganizationSamples{
			{Organization: config.DefaultBudget, LevelGpus: levels, PeakGpus: peaks},
		},
	}
}

func (e *estimator) send(r *ebbv1.ImportDemandRequest) *busv1.Reply {
	reply := e.Handle(e.now, &busv1.Command{Kind: &busv1.Command_ImportDemand{ImportDemand: r}})
	decided, err := e.Wake(e.t.Context(), e.now, e.position)
	if err != nil || (len(decided) == 1) != reply.GetImported().GetChanged() {
		e.t.Fatalf("it replies %v, and decides %v, %v", reply, decided, err)
	}
	e.position++
	e.ledger.Record(event.Commit{Position: e.position, Time: e.now, Events: decided})
	return reply
}

func TestTheLatestImportOfADayHoldsOverEarlierOnesAndOverAnIdleCluster(t *testing.T) {
	e := newEstimator(t)
	e.samples(2 * 48)
	for _, step := range []struct {
		burst   float64
		changed bool
	}{{8, true}, {8, false}, {2, true}, {8, true}} {
		for _, daysAgo := range []int{1, 2} {
			if reply := e.send(e.day(daysAgo, step.burst)); reply.GetImported() == nil ||
				reply.GetImported().GetChanged() != step.changed {
				t.Fatalf("at %+v it replies %v", step, reply)
			}
		}
		if f := e.sample(); !near(f.Within(time.Hour).At(0.9), step.burst) || f.Capacity != 64*unit.GPU {
			t.Errorf("at %+v the forecast is %+v", step, f)
		}
	}
	for daysAgo, changed := range []bool{false, true, true} {
		if reply := e.send(&ebbv1.ImportDemandRequest{Pool: "A", StartTime: e.day(daysAgo, 0).GetStartTime()}); reply.GetImported().GetChanged() != changed {
			t.Errorf("to taking back the day %d days ago it replies %v", daysAgo, reply)
		}
	}
	if rise := e.sample().Within(time.Hour); rise.At(0.9) != 0 || rise.Evidence < 48 {
		t.Errorf("once the imports are taken back, the forecast is %+v", rise)
	}
}

func TestABadDayIsRefused(t *testing.T) {
	e := newEstimator(t)
	e.sample()
	for cause, spoil := range map[string]func(*ebbv1.ImportDemandRequest){
		"multiple of five":  func(r *ebbv1.ImportDemandRequest) { r.StartTime.Seconds++ },
		"in the last 42d":   func(r *ebbv1.ImportDemandRequest) { r.StartTime = e.day(43, 0).GetStartTime() },
		"into the future":   func(r *ebbv1.ImportDemandRequest) { r.StartTime = e.day(0, 0).GetStartTime() },
		"into the next day": func(r *ebbv1.ImportDemandRequest) { r.StartTime.Seconds += 300 },
		"288 of each":       func(r *ebbv1.ImportDemandRequest) { r.Organizations[0].PeakGpus = nil },
		"a sample is -1":    func(r *ebbv1.ImportDemandRequest) { r.PeakGpus[7] = -1 },
		"above its peak":    func(r *ebbv1.ImportDemandRequest) { r.LevelGpus[7] = 9 },
		"at the top level":  func(r *ebbv1.ImportDemandRequest) { r.Organizations[0].Organization = "nobody" },
		"one twice": func(r *ebbv1.ImportDemandRequest) {
			r.Organizations = slices.Repeat(r.GetOrganizations(), 2)
		},
		"expected at most 2": func(r *ebbv1.ImportDemandRequest) {
			r.Organizations = slices.Repeat(r.GetOrganizations(), 251)
		},
	} {
		r := e.day(1, 8)
		spoil(r)
		if !strings.Contains(e.send(r).GetRefusal().GetMessage(), cause) {
			t.Errorf("it replies %v, expected %s", e.send(r), cause)
		}
	}
}
