package study

import (
	"context"
	"fmt"
	"math/bits"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/replay"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

// warmupShare is the part of each run's jobs, from the first, that no figure counts.
const warmupShare = 0.2

var start = time.Date(2020, time.April, 7, 0, 0, 0, 0, time.UTC)

// A run is one simulation. Cells that cannot differ have equal runs, which are made once.
type run struct {
	mix    Mix
	policy config.Policy
	Friction
	jobs int
	seed uint64
}

func newRun(mix Mix, policy config.Policy, f Friction, jobs int, seed uint64) run {
	if policy.NeverPreempts() {
		f.RestartCost = 0
	}
	if policy == config.FCFS {
		f.Sigma = 0
	}
	if mix == OwnTrace && f.Sigma == 0 {
		seed = 1
	}
	return run{mix, policy, f, jobs, seed}
}

func (s *study) workload(r run) (t *trace.Trace) {
	if r.mix == OwnTrace {
		t = asOneTeam(s.trace, r.jobs)
	} else {
		t = recipes[r.mix].generate(r.jobs, r.seed)
	}
	s.ErrorModel.misjudge(t.Jobs, r.Sigma, r.seed)
	return t
}

// settings lose no progress to an eviction. No job is spot, so nothing reads the forecasts, which
// would otherwise take most of the time: they are made once a week.
func (s *study) settings(r run) replay.Settings {
	c := config.Default()
	c.Policy = r.policy
	c.Without = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Without,
		[]config.Part{config.Forecast, config.OrgLinear}))))
	c.Jobs.Notice, c.Jobs.MaxNotice, c.Jobs.CheckpointEvery, c.Jobs.RestartCost = 0, 0, 0, r.RestartCost
	c.Spot.Guarantees, c.Spot.RefreshEvery = []time.Duration{time.Hour}, 7*unit.Day
	return replay.Settings{Config: c, Start: start, Check: s.Check}
}

func (s *study) simulate(ctx context.Context, r run, progress func(done float64)) (*outcome, error) {
	settings := s.settings(r)
	settings.Progress = progress
	jobs, err := replay.Run(ctx, s.workload(r), settings)
	if err != nil {
		return nil, fmt.Errorf("simulate %s on %d jobs of mix %s with seed %d: %w",
			r.policy, r.jobs, r.mix, r.seed, err)
	}
	return measure(jobs), nil
}

// An outcome is what is kept of a run.
type outcome struct {
	bySize  map[int]tally // by size class, and for allSizes
	leftOut int
}

const allSizes = 0

type tally struct {
	jobs, preemptions int
	hours             float64 // from submission to completion
}

func measure(jobs []replay.Job) *outcome {
	o := &outcome{bySize: map[int]tally{}}
	for i, j := range jobs {
		switch {
		case j.Refused != "":
			o.leftOut++
		case float64(i) >= warmupShare*float64(len(jobs)):
			for _, class := range []int{allSizes, sizeClass(j.TotalGPUs())} {
				t := o.bySize[class]
				o.bySize[class] = tally{
					t.jobs + 1, t.preemptions + len(j.Attempts) - 1, t.hours + (*j.EndedAt - j.Submit).Hours(),
				}
			}
		}
	}
	return o
}

// sizeClass is the least power of two that is not below a job's GPUs.
func sizeClass(gpus unit.GPUs) int { return 1 << bits.Len(uint(max(1, gpus.Devices())-1)) }
