package core

import (
	"math"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
	"github.com/ebb-scheduler/ebb/services/placement/internal/scheduler/runtimes"
)

// futures is how many ways things could go are played out to estimate a start. The first of many
// jobs to end does so long before its own median, so one future with every median would run late.
const futures = 9

// A foresight is one future as the core sees it now.
type foresight struct {
	*Core
	future int // from 1, or 0 for the one in which every job takes its median
}

func (c *Core) foresight() foresight { return foresight{Core: c} }

// left returns how much longer a job runs in this future. Over all futures each job has quantiles
// that are evenly spaced, and multiples of the golden ratio keep different jobs out of step.
func (f foresight) left(j *cluster.Job, running time.Duration) time.Duration {
	quantile := runtimes.Median
	if f.future > 0 {
		_, quantile = math.Modf(float64(j.ID)*math.Phi + float64(f.future*stride(j))/futures)
	}
	return f.runTimes.Left(j, running, quantile)
}

// stride has no factor in common with futures.
func stride(j *cluster.Job) int { return [...]int{1, 2, 4, 5, 7, 8}[j.ID%6] }

// End returns when an attempt ends by itself.
func (f foresight) End(a *cluster.Attempt) time.Time {
	var running time.Duration
	if a.Started() {
		running = f.now.Sub(a.StartedAt)
	}
	return f.now.Add(f.left(a.Job, running))
}

// Due returns when a reservation's nodes will be ready. An estimate is made afresh in each round,
// so that a job which ends early does not have its place filled by another.
func (f foresight) Due(r *cluster.Reservation) time.Time {
	if !r.Estimated {
		return r.DueAt
	}
	return f.readyAt(r)
}

// readyAt returns when a reservation's nodes will hold its job as things stand, or the zero time.
func (c *Core) readyAt(r *cluster.Reservation) time.Time {
	o := c.outlook(r.Pool)
	at, known := o.ready[r]
	if !known {
		at = fit.ReadyAt(c.need(policy.Waiting{Job: r.Job}, r.Pool), r, c.state.Node)
		o.ready[r] = at
	}
	return at
}
