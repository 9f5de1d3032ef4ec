package generate_test

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/generate"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

var tuesday = time.Date(2020, 4, 7, 0, 0, 0, 0, time.UTC)

func workload(t *testing.T, start time.Time, days int, seed uint64) *trace.Trace {
	t.Helper()
	w, err := generate.Workload(generate.Cluster(), start, time.Duration(days)*unit.Day, seed)
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func within(t *testing.T, what string, got, low, high float64) {
	t.Helper()
	if got < low || got > high {
		t.Errorf("%s is %.3f, expected %g to %g", what, got, low, high)
	}
}

func gpuHours(j trace.Job) float64 { return j.TotalGPUs().Hours(j.Duration) }

func TestASeedReproducesAWorkload(t *testing.T) {
	first := workload(t, tuesday, 3, 1)
	if !reflect.DeepEqual(first, workload(t, tuesday, 3, 1)) {
		t.Error("one seed gave two workloads")
	}
	if reflect.DeepEqual(first, workload(t, tuesday, 3, 2)) {
		t.Error("two seeds gave one workload")
	}
}

func TestTheMixIsThatOfTheRealTrace(t *testing.T) {
	jobs := workload(t, tuesday, 120, 1).Jobs
	share := func(is func(trace.Job) bool) float64 {
		return 1 - float64(len(slices.DeleteFunc(slices.Clone(jobs), is)))/float64(len(jobs))
	}
	within(t, "the share of spot jobs", share(func(j trace.Job) bool { return j.Class == work.Spot }), 0.08, 0.18)
	within(t, "the share of gangs", share(func(j trace.Job) bool { return j.Workers > 1 }), 0.05, 0.2)
	within(t, "the share of fractions", share(func(j trace.Job) bool { return j.GPUs < unit.GPU }), 0.01, 0.15)
	within(t, "the share under an hour", share(func(j trace.Job) bool { return j.Duration < time.Hour }), 0.6, 0.75)

	slices.SortFunc(jobs, func(a, b trace.Job) int { return cmp.Compare(gpuHours(b), gpuHours(a)) })
	var total, heaviest float64
	byOrganization := map[string]float64{}
	for i, j := range jobs {
		total += gpuHours(j)
		byOrganization[j.Budget] += gpuHours(j)
		if i < len(jobs)/20 {
			heaviest += gpuHours(j)
		}
	}
	within(t, "the GPU time of the heaviest twentieth of jobs", heaviest/total, 0.8, 1)
	within(t, "the GPU time of the largest organization", byOrganization["org-01"]/total, 0.3, 0.65)
}

func TestEveryPoolIsBusyFromTheStart(t *testing.T) {
	const days = 60
	w := workload(t, tuesday, days, 1)
	capacity, atStart, hours := map[work.Pool]float64{}, map[work.Pool]float64{}, map[work.Pool]float64{}
	for _, n := range w.Nodes {
		capacity[n.Pool] += n.Capacity().GPUs.Float()
	}
	for _, j := range w.Jobs {
		hours[work.Pool(j.Models)] += gpuHours(j)
		if j.Submit == 0 {
			atStart[work.Pool(j.Models)] += j.TotalGPUs().Float()
		}
	}
	for pool, gpus := range capacity {
		within(t, "the load at time 0 of "+string(pool), atStart[pool]/gpus, 0.4, 1.2)
		within(t, "the mean load of "+string(pool), hours[pool]/(gpus*days*24), 0.6, 0.95)
	}
}

func TestCyclesDifferByOrganizationAndFollowTheCalendar(t *testing.T) {
	for _, start := range []time.Time{tuesday, tuesday.Add(3*unit.Day + 9*time.Hour)} {
		jobs := workload(t, start, 112, 1).Jobs
		habits := func(organization string) (busiestHour, weekend float64) {
			var east, north, onWeekdays, onWeekends float64
			for _, j := range jobs {
				if j.Budget != organization || j.Submit == 0 {
					continue
				}
				at := start.Add(j.Submit)
				sin, cos := math.Sincos(2 * math.Pi * float64(at.Hour()) / 24)
				east, north = east+sin, north+cos
				if at.Weekday() == time.Saturday || at.Weekday() == time.Sunday {
					onWeekends++
				} else {
					onWeekdays++
				}
			}
			return math.Atan2(east, north) * 24 / (2 * math.Pi), (onWeekends / 2) / (onWeekdays / 5)
		}
		dayHour, dayWeekend := habits("org-01")
		nightHour, nightWeekend := habits("org-03")
		within(t, "the busiest hour of an organization that works by day", math.Mod(dayHour+24, 24), 10, 19)
		within(t, "the busiest hour of one that works by night", nightHour, -1, 5)
		within(t, "the weekend of the first against that of the second", dayWeekend/nightWeekend, 0.2, 0.9)
	}
}

func TestJobsFitAnOddCluster(t *testing.T) {
	nodes := []work.Inventory{
		trace.Node("a", "T4", 3, 1, 0), trace.Node("b", "T4", 2, 8*unit.CPU, 0), trace.Node("c", "", 0, unit.CPU, 0),
	}
	w, err := generate.Workload(nodes, tuesday, 60*unit.Day, 1)
	if err != nil {
		t.Fatal(err)
	}
	for _, j := range w.Jobs {
		if j.Models != "T4" || j.TotalGPUs() > 2*unit.GPU || j.CPUs > 0 || j.Duration <= 0 {
			t.Fatalf("%+v does not suit the cluster", j)
		}
	}
	if _, err := generate.Workload(nodes[2:], tuesday, unit.Day, 1); err == nil {
		t.Error("a cluster without GPUs got a workload")
	}
}

func TestSpotLoadMultipliesSpotJobsAlone(t *testing.T) {
	base := workload(t, tuesday, 28, 1)
	count := func(w *trace.Trace) (spot, others float64) {
		for _, j := range w.Jobs {
			if j.Class == work.Spot {
				spot++
			}
		}
		return spot, float64(len(w.Jobs)) - spot
	}
	baseSpot, baseOthers := count(base)
	var lower []trace.Job
	for _, load := range []float64{0, 0.3, 1, 2.5, 4} {
		scaled, err := generate.SpotLoad(base, load, 7)
		if err != nil {
			t.Fatal(err)
		}
		spot, others := count(scaled)
		within(t, "the factor of spot jobs", spot/baseSpot, load-0.05, load+0.05)
		within(t, "the factor of other jobs", others/baseOthers, 1, 1)
		within(t, "the last submission, in hours", scaled.LastSubmit().Hours(), 0, base.LastSubmit().Hours())
		if !slices.IsSortedFunc(scaled.Jobs, func(a, b trace.Job) int { return cmp.Compare(a.Submit, b.Submit) }) {
			t.Errorf("at load %g the jobs are out of order", load)
		}
		byName := map[string]trace.Job{}
		for _, j := range scaled.Jobs {
			byName[j.Name] = j
		}
		if len(byName) != len(scaled.Jobs) {
			t.Errorf("at load %g names repeat", load)
		}
		if slices.ContainsFunc(lower, func(j trace.Job) bool { return byName[j.Name] != j }) {
			t.Errorf("load %g lacks a job of the load below it", load)
		}
		lower = scaled.Jobs
	}
}

func TestACopyTakesNoOtherJobsName(t *testing.T) {
	scaled, err := generate.SpotLoad(&trace.Trace{
		Jobs: []trace.Job{{Name: "a", Class: work.Spot}, {Name: "a-copy1", Class: work.HP}},
	}, 2, 1)
	if err != nil || len(scaled.Jobs) != 3 || scaled.Jobs[1].Name != "a-copy1x" {
		t.Errorf("got %+v, %v", scaled, err)
	}
}
