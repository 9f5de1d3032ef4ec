package runtimes_test

import (
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/scheduler/runtimes"
)

const m, h = time.Minute, time.Hour

func job(user string, estimate time.Duration) *cluster.Job {
	shape := work.Shape{Class: work.Spot, Workers: 1, Worker: work.Resources{GPUs: unit.GPU}, Protection: h}
	return &cluster.Job{Spec: work.Spec{Shape: shape, User: user, Estimate: estimate}}
}

// after returns a memory of jobs like one that have ended so, having run for those times.
func after(like *cluster.Job, outcome work.Outcome, runs ...time.Duration) *runtimes.Memory {
	memory, start := &runtimes.Memory{}, time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, ran := range runs {
		ended := *like
		ended.Ran = ran
		memory.Learn(&ended, work.Run{Outcome: outcome, StartedAt: start})
	}
	return memory
}

func TestWithin(t *testing.T) {
	plain, guessed := job("ada", 0), job("ada", 10*m)
	resumed := job("ada", 10*m)
	resumed.Ran = 4 * m
	for name, c := range map[string]struct {
		memory *runtimes.Memory
		job    *cluster.Job
		want   time.Duration // 0 for none
	}{
		"nothing is known":               {after(plain, work.Succeeded), plain, 0},
		"two runs do not vouch":          {after(plain, work.Succeeded, m, m), plain, 0},
		"three do, by the longest":       {after(plain, work.Succeeded, m, 9*m, m), plain, 9 * m},
		"only the last eight count":      {after(plain, work.Succeeded, h, m, m, m, m, m, m, m, m), plain, m},
		"evictions say nothing":          {after(plain, work.Evicted, m, m, m), plain, 0},
		"nor do a colleague's runs":      {after(job("bob", 0), work.Succeeded, m, m, m), plain, 0},
		"an estimate is believed":        {after(plain, work.Succeeded, h, h, h), guessed, 10 * m},
		"after one miss too":             {after(guessed, work.Succeeded, h), guessed, 10 * m},
		"but after two it is scaled":     {after(guessed, work.Succeeded, h, h), guessed, h},
		"unless those were much greater": {after(job("ada", 10*h), work.Succeeded, 60*h, 60*h), guessed, 10 * m},
		"what has run is taken off":      {after(plain, work.Succeeded), resumed, 6 * m},
	} {
		if got, known := c.memory.Within(c.job); known != (c.want > 0) || (known && got != c.want) {
			t.Errorf("%s: got %s and %t, want %s", name, got, known, c.want)
		}
	}
}

func TestLeft(t *testing.T) {
	plain, limited := job("ada", 0), job("ada", 0)
	limited.TimeLimit = 30 * m
	fresh, seasoned := after(plain, work.Succeeded), after(plain, work.Succeeded, 10*m, 20*m, 30*m, 40*m)
	for name, c := range map[string]struct {
		memory        *runtimes.Memory
		job           *cluster.Job
		running, want time.Duration
	}{
		"an unknown job takes an hour":     {fresh, plain, 0, h},
		"or as long again as it has run":   {fresh, plain, 5 * h, 5 * h},
		"within its time limit":            {fresh, limited, 10 * m, 20 * m},
		"past which it is about to end":    {fresh, limited, h, time.Second},
		"an estimate counts down":          {fresh, job("ada", h), 20 * m, 40 * m},
		"like runs give their median":      {seasoned, plain, 0, 30 * m},
		"less those that it has outrun":    {seasoned, plain, 25 * m, 15 * m},
		"and past them all, as long again": {seasoned, plain, 2 * h, 2 * h},
	} {
		if got := c.memory.Left(c.job, c.running, runtimes.Median); got != c.want {
			t.Errorf("%s: %s is left, want %s", name, got, c.want)
		}
	}
}

func TestLeftRisesWithTheQuantile(t *testing.T) {
	for _, j := range []*cluster.Job{job("ada", 0), job("ada", m), job("ada", unit.MaxDuration)} {
		memory, before := after(j, work.Succeeded, time.Second, h, unit.MaxDuration), time.Duration(0)
		for percent := range 100 {
			left := memory.Left(j, m, float64(percent)/100)
			if left < before {
				t.Fatalf("with an estimate of %s, quantile %d%% is %s, after %s", j.Estimate, percent, left, before)
			}
			before = left
		}
	}
}

func TestExposure(t *testing.T) {
	plain, limited := job("ada", 0), job("ada", 0)
	limited.TimeLimit = 15 * m
	long := after(plain, work.Succeeded, 100*h, 100*h)
	if unknown, seasoned, capped := after(plain, work.Succeeded).Exposure(plain), long.Exposure(plain),
		long.Exposure(limited); unknown != 1 || seasoned != 3 || capped != 0.5 {
		t.Errorf("the exposures are %g, %g and %g, want 1, 3 and 0.5", unknown, seasoned, capped)
	}
}
