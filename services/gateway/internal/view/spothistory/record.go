// Package spothistory builds a bounded history of each pool's spot capacity from the event log.
package spothistory

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/quota"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Span is how far back the history goes.
const Span = 30 * unit.Day

// scales are the lengths of step that are kept, and for how long, the finest first.
var scales = [...]struct{ step, span time.Duration }{{5 * time.Minute, unit.Day}, {time.Hour, Span}}

// A Record has each pool's steps at each scale, oldest first.
type Record map[work.Pool]*[len(scales)][]step

type step struct {
	start                  time.Time
	capacity, demand, lent mean
	peak                   unit.GPUs
	offers                 []offer
	outcomes
}

// outcomes count the spot attempts that ran and ended.
type outcomes struct{ attempts, evictions, broken uint32 }

// An offer is what was forecast, and could be lent, for one guarantee.
type offer struct {
	guarantee           time.Duration
	median, high, quota mean
	outcomes
}

type mean struct {
	sum     unit.GPUs
	samples int
}

func (m *mean) add(gpus unit.GPUs) { m.sum, m.samples = m.sum+gpus, m.samples+1 }

// Note records an event that the state has folded.
func (r Record) Note(at time.Time, e event.Event, state *cluster.State) {
	switch e := e.(type) {
	case event.DemandSampled:
		r.update(e.Pool, at, func(s *step) { s.sample(at, e, state) })
	case event.ForecastPublished:
		r.update(e.Pool, at, func(s *step) {
			for _, rise := range e.Rises {
				if o := s.offer(rise.Horizon); len(rise.Quantiles) > 0 {
					o.median.add(e.Level + rise.At(0.5))
					o.high.add(e.Level + rise.At(state.Config.Spot.Confidence))
				}
			}
		})
	case event.AttemptEnded:
		if e.Class == work.Spot && e.Ran() {
			r.update(e.Pool, at, func(s *step) {
				s.count(e.Run)
				s.offer(e.Guarantee).count(e.Run)
			})
		}
	}
}

func (s *step) sample(at time.Time, e event.DemandSampled, state *cluster.State) {
	pool := state.Pool(e.Pool)
	if pool == nil {
		return
	}
	s.capacity.add(e.Capacity)
	s.demand.add(e.Level)
	s.lent.add(pool.Claimed(work.Spot))
	s.peak = max(s.peak, e.Peak)
	for _, guarantee := range state.Config.Spot.Guarantees {
		if state.Config.Policy == config.Ebb {
			request := quota.Request{
				Now: at, WaitingSince: at, Guarantee: guarantee, Exposure: 1, Capacity: e.Capacity,
				OwnerDemand: e.Level,
			}
			s.offer(guarantee).quota.add(pool.Quota.BelowHeadroom(request).GPUs)
		} else if pool.Quota.Scale > 0 && !pool.Quota.Expired(at) {
			s.offer(guarantee).quota.add(pool.Quota.Allowance(guarantee).Limit)
		}
	}
}

func (o *outcomes) count(run work.Run) {
	o.attempts++
	if run.Outcome == work.Evicted {
		o.evictions++
	}
	if run.Broken() {
		o.broken++
	}
}

func (s *step) offer(guarantee time.Duration) *offer {
	i := slices.IndexFunc(s.offers, func(o offer) bool { return o.guarantee == guarantee })
	if i < 0 {
		i, s.offers = len(s.offers), append(s.offers, offer{guarantee: guarantee})
	}
	return &s.offers[i]
}

// update counts a commit that is a little earlier than the one before it in the latest step.
func (r Record) update(pool work.Pool, at time.Time, change func(*step)) {
	if pool == work.NoGPU {
		return
	}
	if r[pool] == nil {
		r[pool] = new([len(scales)][]step)
	}
	for i, scale := range scales {
		steps, start := r[pool][i], at.Truncate(scale.step)
		if len(steps) == 0 || start.After(steps[len(steps)-1].start) {
			steps = append(from(start.Add(-scale.span), steps), step{start: start})
		}
		change(&steps[len(steps)-1])
		r[pool][i] = steps
	}
}

func from(start time.Time, steps []step) []step {
	first, _ := slices.BinarySearchFunc(steps, start, func(s step, t time.Time) int { return s.start.Compare(t) })
	return steps[first:]
}
