package generate

import (
	"iter"
	"math"
	"math/rand/v2"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

const (
	// An organization has busy spells and quiet ones, which no calendar foretells.
	spellSpread = 0.35 // of the logarithm of its rate
	spellMemory = 0.96 // from one hour to the next

	burstLength = 5 * minute
	burstSpread = 0.25 // the durations in a burst differ by at most this share
)

// A stream is one organization's work of one kind in one pool.
type stream struct {
	random       *rand.Rand
	pool         *pool
	kind         kind
	organization organization
	perHour      float64 // submissions, on average
}

// jobs yields the part within the span of each job, unnamed and not quite in order.
func (s stream) jobs(start time.Time, span time.Duration) iter.Seq[trace.Job] {
	return func(yield func(trace.Job) bool) {
		for at := range s.arrivals(start, span) {
			sub, typical := s.kind.draw(s.random, s.pool), s.kind.seconds.draw(s.random)
			for range sub.jobs {
				from, length := at, typical
				if sub.jobs > 1 {
					from += seconds(burstLength * s.random.Float64())
					length *= 1 + burstSpread*(2*s.random.Float64()-1)
				}
				from, to := max(from, 0), min(from+seconds(length), span)
				if from < to && !yield(s.job(sub, from, to)) {
					return
				}
			}
		}
	}
}

func (s stream) job(sub submission, from, to time.Duration) trace.Job {
	return trace.Job{
		Budget: s.organization.name, Class: s.kind.class,
		Constraints: work.Constraints{Models: work.Models(s.pool.model)},
		Workers:     sub.workers, GPUs: sub.gpus, CPUs: s.pool.cpusFor(sub.gpus), Submit: from, Duration: to - from,
	}
}

// arrivals is a Poisson process whose rate changes by the hour. It begins as long before time 0 as
// a job can last, so that time 0 is in the steady state.
func (s stream) arrivals(start time.Time, span time.Duration) iter.Seq[time.Duration] {
	return func(yield func(time.Duration) bool) {
		spell := s.random.NormFloat64()
		for from := -seconds(s.kind.seconds.highest()); from < span && s.perHour > 0; from += time.Hour {
			spell = spellMemory*spell + math.Sqrt(1-spellMemory*spellMemory)*s.random.NormFloat64()
			rate := s.perHour * s.organization.activity(start.Add(from)) * math.Exp(spellSpread*spell-spellSpread*spellSpread/2)
			for hours := s.random.ExpFloat64() / rate; hours < 1; hours += s.random.ExpFloat64() / rate {
				if !yield(from + seconds(hours*hour)) {
					return
				}
			}
		}
	}
}
