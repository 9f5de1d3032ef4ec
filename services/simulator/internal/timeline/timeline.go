// Package timeline records the state of each pool over a simulation run, in few enough steps to plot.
package timeline

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/figures"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/replay"
)

// maxSteps is about one to every two pixels of a chart, and bounds the size of a report.
const maxSteps = 400

// The forecast band lies between these quantiles of the peak of owner demand within a guarantee.
const bandLow, bandHigh = 0.5, 0.9

// A Timeline is a window of a run, cut into equal steps.
type Timeline struct {
	From, To time.Time
	Step     time.Duration
	Pools    map[work.Pool]*Pool

	start     time.Time // of the run
	guarantee time.Duration
}

// A Pool is one pool's part of a timeline.
type Pool struct {
	Capacity unit.GPUs
	Steps    []Step
}

// A Step sums up the samples and the evictions that fell in it.
type Step struct {
	OwnerDemand, BandLow, BandHigh, Quota, Spot Mean

	Held              Held
	PeakDemand        unit.GPUs
	Evictions, Broken int // of spot attempts; the broken are among the evictions
}

// A Mean is that of some samples.
type Mean struct {
	sum     unit.GPUs
	samples int
}

func (m *Mean) add(gpus unit.GPUs) { m.sum, m.samples = m.sum+gpus, m.samples+1 }

// Value returns the mean, and whether there was any sample.
func (m Mean) Value() (unit.GPUs, bool) { return m.sum / unit.GPUs(max(1, m.samples)), m.samples > 0 }

// New returns an empty timeline for a run with those settings.
func New(s replay.Settings, w figures.Window) *Timeline {
	// A step is a whole number of sampling intervals, so that none is left without a sample.
	every := s.Config.Spot.RefreshEvery
	return &Timeline{
		From: s.Start.Add(w.From), To: s.Start.Add(w.To), Step: ((w.To-w.From)/(maxSteps*every) + 1) * every,
		Pools: map[work.Pool]*Pool{}, start: s.Start, guarantee: s.Config.Spot.Guarantees[0],
	}
}

// Watch records a commit. It fits replay.Settings.
func (t *Timeline) Watch(commit event.Commit, p placement.Service) {
	if commit.Time.Before(t.From) || commit.Time.After(t.To) {
		return
	}
	sampled := false
	for _, e := range commit.Events {
		switch e := e.(type) {
		case event.DemandSampled:
			step := t.step(e.Pool, commit.Time)
			step.PeakDemand, t.Pools[e.Pool].Capacity, sampled = max(step.PeakDemand, e.Peak), e.Capacity, true
		case event.ForecastPublished:
			if rise := e.Within(t.guarantee); len(rise.Quantiles) > 0 {
				step := t.step(e.Pool, commit.Time)
				step.BandLow.add(e.Level + rise.At(bandLow))
				step.BandHigh.add(e.Level + rise.At(bandHigh))
			}
		case event.AttemptEvicted:
			if j := p.State().Job(e.Attempt.Job); j != nil && j.Class == work.Spot {
				t.step(j.Pool.Name, commit.Time).countEviction(e.Broken)
			}
		}
	}
	if !sampled {
		return
	}
	for _, q := range p.Quotas(commit.Time) {
		step := t.step(q.Pool.Name, commit.Time)
		step.OwnerDemand.add(q.OwnerDemand)
		step.Quota.add(q.Limits[0].GPUs)
		step.Spot.add(q.Pool.Claimed(work.Spot))
	}
}

func (s *Step) countEviction(broken bool) {
	s.Evictions++
	if broken {
		s.Broken++
	}
}

func (t *Timeline) step(pool work.Pool, at time.Time) *Step {
	if t.Pools[pool] == nil {
		t.Pools[pool] = &Pool{Steps: make([]Step, t.To.Sub(t.From)/t.Step+1)}
	}
	return &t.Pools[pool].Steps[at.Sub(t.From)/t.Step]
}
