// Package explain explains why a job is waiting, and estimates when it will start. It also predicts what would happen
// to a job that has not been submitted yet. It asks the planner the same questions as a scheduling round does, but
// produces no events.
package explain

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/why"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/attempts"
	"github.com/ebb-scheduler/ebb/services/placement/internal/claims"
	"github.com/ebb-scheduler/ebb/services/placement/internal/commit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/demand"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/intake"
	"github.com/ebb-scheduler/ebb/services/placement/internal/intake/contract"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
	"github.com/ebb-scheduler/ebb/services/placement/internal/scheduler"
	"github.com/ebb-scheduler/ebb/services/placement/internal/scheduler/planner"
)

// An Explainer answers questions between two rounds.
type Explainer struct {
	*commit.Builder
	planner    *planner.Planner
	claims     *claims.Claims
	demand     *demand.Sampler
	limitWaits scheduler.LimitWaits

	listing     bool // whether it gives the short reasons of many jobs
	nodesJudged int
}

// New returns an explainer that is good until the next event.
func New(p *planner.Planner, c *claims.Claims, d *demand.Sampler, waits scheduler.LimitWaits) *Explainer {
	return &Explainer{Builder: p.Builder, planner: p, claims: c, demand: d, limitWaits: waits}
}

func (x *Explainer) imagineRestraints(j *cluster.Job, r work.Request) error {
	dependencies, err := intake.JudgeDependencies(x.State, r.Dependencies)
	j.Batch = &cluster.Batch{
		Awaits: slices.DeleteFunc(dependencies, func(d work.Dependency) bool { return !intake.Unmet(d) }),
	}
	if i := slices.IndexFunc(j.Batch.Awaits, func(d work.Dependency) bool {
		return d.Fulfilment == work.Impossible
	}); i >= 0 {
		j.Batch.Doom = &j.Batch.Awaits[i]
	}
	if r.Paused {
		j.Pause = &event.JobPaused{Actor: r.User}
	}
	return err
}

// Explain returns all that there is to say of a job's wait, and whether it waits.
func (x *Explainer) Explain(id work.JobID) (why.Explanation, bool) {
	j := x.State.Job(id)
	switch {
	case j == nil || j.Attempt != nil:
		return why.Explanation{}, false
	case j.Hold != nil:
		start := certainStart(x.claims.LeftBy(j.Hold), why.ByNotice)
		return why.Explanation{
			Obstacle: why.Notice, Reason: holdReason, Start: start, Quote: x.quote(j, j.Pool, j.Workers),
		}, true
	case j.Deferred || (j.Pause != nil && !j.Queued()):
		return x.explainRestraint(j), true
	case j.Question != nil: // it may never start again
		return why.Explanation{
			Obstacle: why.Backoff, Reason: x.backoffReason(j), Quote: x.quote(j, j.Pool, j.Workers),
		}, true
	case !j.Queued():
		start := why.Start{At: j.BackoffUntil, Basis: why.ByBackoff}
		return why.Explanation{
			Obstacle: why.Backoff, Reason: x.backoffReason(j), Start: start, Quote: x.quote(j, j.Pool, j.Workers),
		}, true
	}
	return x.explain(x.planner.Waiting(j)), true
}

// Rehearse returns the contract that a request would get, and what would become of the job.
func (x *Explainer) Rehearse(r work.Request) (work.Spec, why.Explanation, error) {
	spec, home, err := contract.Draw(x.State, r)
	if err != nil {
		return spec, why.Explanation{}, err
	}
	j := x.State.Imagine(x.Now, spec, home)
	if err := x.imagineRestraints(j, r); err != nil {
		return spec, why.Explanation{}, err
	}
	if j.Restrained() || j.BeginAt.After(x.Now) {
		return spec, x.explainRestraint(j), nil
	}
	return spec, x.explain(x.planner.Waiting(j)), nil
}

func (x *Explainer) explainRestraint(j *cluster.Job) why.Explanation {
	e := why.Explanation{Quote: x.quote(j, j.Pool, j.Workers)}
	e.Obstacle, e.Reason = x.restraint(j)
	if e.Obstacle == why.BeginTime {
		e.Start = why.Start{At: j.BeginAt, Basis: why.ByBeginTime}
	}
	return e
}

func (x *Explainer) explain(j policy.Waiting) why.Explanation {
	d := x.trial(j)
	e := why.Explanation{Pools: x.judgePools(j)}
	e.Obstacle, e.Reason = x.obstacle(j, d)
	pool, workers := d.Pool, j.Workers
	switch {
	case e.Obstacle == why.NoRoom && d.Patience != nil:
		e.Start = x.patientStart(d.Patience.Until)
		e.Place = x.placeIn(x.lineOf(j, pool), pool)
	case e.Obstacle == why.None:
		e.Start, e.Victims = x.startOf(d.Decision)
		workers = len(d.Plan.Slots)
	case e.Obstacle == why.SpendingLimit:
		_, e.Start = x.explainShortfall(j.Job, d.Short)
		e.Limiting, pool = d.Short.Path, j.Pool
	default:
		e.Start, pool = x.estimateStart(j)
		if e.Obstacle == why.NoRoom {
			e.Blockers = x.blockers(j, pool)
			e.Start.Late = x.lateBehind(e.Start, e.Blockers)
		}
		e.Place = x.placeIn(x.lineOf(j, pool), pool)
	}
	if d.Limiting != nil {
		e.Limiting = d.Limiting[0].Budget.Path
	}
	e.Quote = x.quote(j.Job, pool, workers)
	return e
}

func (x *Explainer) judgePools(j policy.Waiting) (pools []why.Pool) {
	for _, pool := range x.State.Pools() {
		if !pool.Suits(j.Shape) {
			continue
		}
		p := why.Pool{Name: pool.Name, Nodes: fit.Judge(x.fullRights(j, pool))}
		if j.Class == work.Spot && j.GPUs() > 0 {
			p.Quota, p.Spot = new(x.planner.Policy.Admit(x.planner.Applicant(j, pool)).GPUs),
				new(pool.Claimed(work.Spot))
		}
		pools = append(pools, p)
	}
	return pools
}

// fullRights is a job's need with all the rights that the policy gives it.
func (x *Explainer) fullRights(j policy.Waiting, pool *cluster.Pool) fit.Need {
	need := x.planner.Displacing(j, pool)
	if x.planner.Policy.InLine {
		need.Shape.Class, need.Displaces = work.Unallocated, nil
	}
	if x.planner.Policy.Scheduler != nil {
		need.Claims.Stay = math.MaxInt64 // these keep off a node as soon as its drain is ordered
	}
	return need
}

func (x *Explainer) startOf(d planner.Decision) (_ why.Start, victims []why.Victim) {
	if d.Idle {
		return certainStart(x.Now, why.ByIdleGPUs), nil
	}
	at := x.claims.LeftBy(d.Plan.Slots)
	for _, v := range d.Plan.Victims {
		e := attempts.Eviction(x.Now, v.Attempt, work.ByClass, "")
		at, victims = unit.Later(at, e.KillAt), append(victims, why.Victim{
			Job: summary(v.Job), LostWork: e.LostWork, Broken: e.Broken,
		})
	}
	return certainStart(at, why.ByNotice), victims
}

func (x *Explainer) quote(j *cluster.Job, pool *cluster.Pool, workers int) why.Quote {
	prices := x.State.Config.Prices
	price, gpus := prices.Price(x.Now, j.Class, pool.Name, j.Guarantee()), j.GPUsWith(workers)
	q := why.Quote{
		Pool: pool.Name, Hourly: price.For(gpus, time.Hour), Currency: prices.Currency, Sample: prices.Sample,
	}
	if runs := min(cmp.Or(j.Estimate, j.TimeLimit), claims.LongestRun(j)); runs > 0 {
		q.Total = new(price.For(gpus, runs))
	}
	return q
}
