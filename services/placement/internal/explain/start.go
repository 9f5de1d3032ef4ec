package explain

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/why"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/explain/queueing"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
	"github.com/ebb-scheduler/ebb/services/placement/internal/scheduler"
	"github.com/ebb-scheduler/ebb/services/placement/internal/scheduler/planner"
)

// estimateStart returns when and where a queued job that has no plan is expected to start.
//
// The simulated futures leave out jobs that have not been submitted yet, evicted jobs that come back, and jobs that
// wait in another home pool. They also leave out changes to the nodes, the config or the forecast. The jobs ahead are
// counted in GPUs, as if the pool were one node.
func (x *Explainer) estimateStart(j policy.Waiting) (best why.Start, where *cluster.Pool) {
	if r := j.PlannedStart; r != nil && !r.Estimated && !j.Limited() {
		return certainStart(unit.Later(x.Now, x.planner.ReadyAt(r)).Add(x.longestNotice(r)), why.ByPlannedStart), r.Pool
	}
	where = j.Pool
	for _, pool := range x.State.Pools() {
		if !pool.Suits(j.Shape) || !x.State.Spending.Affords(j.Job, pool) {
			continue
		}
		l, starts := x.lineOf(j, pool), make([]why.Start, futuresFor(pool))
		for i := range starts {
			starts[i] = future{x, x.planner.Future(i + 1).Cautious(j.Class)}.start(j, pool, l)
		}
		if start := x.sumUp(starts); start.Compare(best) < 0 {
			best, where = start, pool
		}
	}
	return best, where
}

// futuresFor returns fewer futures for a large pool. Each takes time in proportion to its jobs, while no round runs,
// and among thousands of jobs they differ little.
func futuresFor(pool *cluster.Pool) int {
	const fewJobs = 2000
	jobs := pool.Claimants(work.HP) + pool.Claimants(work.Budgeted) + pool.Claimants(work.Spot) +
		pool.Claimants(work.Unallocated)
	return max(1, planner.Futures*fewJobs/max(fewJobs, jobs))
}

func certainStart(at time.Time, basis why.Basis) why.Start {
	return why.Start{At: at, Late: at, Basis: basis}
}

// patientStart is the start of an owner that evicts at a time, unless GPUs come free before.
func (x *Explainer) patientStart(evictsAt time.Time) why.Start {
	return why.Start{At: evictsAt, Late: evictsAt.Add(x.State.Config.Jobs.MaxSpotNotice), Basis: why.ByRunTimes}
}

// No future has the jobs that have yet to be submitted. These allow for them, and were fitted to the waits in two traces.
const (
	// leastQuotaWait is the least that is likely, since owners soon take again what they give up.
	leastQuotaWait = 5 * time.Minute
	// The late start is so many times the wait in the second worst future, and so much more.
	lateFactor, lateMargin = 2, 20 * time.Minute
)

// sumUp takes the median of the futures as the likely start.
func (x *Explainer) sumUp(futures []why.Start) why.Start {
	slices.SortFunc(futures, why.Start.Compare)
	start := futures[len(futures)/2]
	if start.Basis == why.ByQuota {
		start.At = unit.Later(start.At, x.Now.Add(leastQuotaWait))
	}
	if bad := futures[max(0, len(futures)-2)]; bad.Basis != 0 {
		start.Late = x.Now.Add(lateFactor*min(bad.At.Sub(x.Now), unit.MaxDuration) + lateMargin)
	}
	return start
}

// lateBehind returns the late start, with no allowance for error in the part of the wait that protections make certain.
func (x *Explainer) lateBehind(start why.Start, blockers []why.Blocker) time.Time {
	if len(blockers) == 0 || !start.Late.After(start.At) {
		return start.Late
	}
	certain := min(max(0, blockers[0].LeavesAt.Sub(x.Now)), start.At.Sub(x.Now))
	return start.Late.Add(-(lateFactor - 1) * certain)
}

// longestNotice is how long the attempts on a planned start's nodes may take to go, once they must.
func (x *Explainer) longestNotice(r *cluster.PlannedStart) (longest time.Duration) {
	for _, kept := range r.KeptNodes {
		for _, a := range x.State.Node(kept.Node).Attempts {
			longest = max(longest, a.Job.Notice)
		}
	}
	return longest
}

// A future estimates a start, in one of the ways that things could go.
type future struct {
	*Explainer
	foresight planner.Foresight
}

// start is the latest of the times at which each thing that the job needs comes.
func (f future) start(j policy.Waiting, pool *cluster.Pool, l line) why.Start {
	var starts []why.Start
	// A limit that has room now may have none once the jobs ahead have started.
	for limit := range j.Limits() {
		if j.GPUs() > 0 {
			starts = append(starts, f.limitFor(j, l, limit))
		}
	}
	if j.Class == work.Spot && j.GPUs() > 0 {
		starts = append(starts, f.quotaFor(j, pool, l))
	}
	starts = slices.DeleteFunc(starts, func(s why.Start) bool { return s.At.Equal(f.Now) })
	return slices.MaxFunc(append(starts, f.roomFor(j, pool, l)), why.Start.Compare)
}

// roomFor waits for some nodes to clear, and for the jobs ahead to have had their GPUs.
func (f future) roomFor(j policy.Waiting, pool *cluster.Pool, l line) why.Start {
	need := f.fullRights(j, pool)
	need.Estimating, need.Claims.Planner = true, f.foresight
	nodes := fit.PlanStartWithin(need, func(*cluster.Node) bool { return true })
	var supply queueing.Supply
	if held := f.addHolds(&supply, pool, scheduler.AnyJob); nodes == nil && !held {
		return why.Start{}
	}
	for at, gpus := range fit.Releases(need) {
		supply.Add(at.Sub(f.Now), gpus)
	}
	start := f.play(&supply, l, j, pool.Capacity, scheduler.AnyJob, why.ByRunTimes)
	if nodes == nil { // it needs GPUs that are held for a job which has yet to start
		return start
	}
	if j.Class == work.Budgeted && f.planner.Policy.FairShare {
		if turn := f.shareFor(j, pool, l); turn.Compare(start) < 0 {
			start = turn
		}
	}
	cleared := unit.Later(nodes.DueAt.Add(f.lastNotice(need, nodes)), f.unbarred(need, nodes))
	if !cleared.After(f.Now) {
		cleared = unit.Later(cleared, need.Claims.DefersUntil())
	}
	if start.Basis == 0 || cleared.After(start.At) {
		return why.Start{At: cleared, Basis: why.ByRunTimes}
	}
	return start
}

// lastNotice returns the notice of the attempts that are told to leave some nodes only when those are due.
func (f future) lastNotice(need fit.Need, nodes *fit.PlannedStart) (longest time.Duration) {
	for _, kept := range nodes.KeptNodes {
		for _, a := range f.State.Node(kept.Node).Attempts {
			if nodes.DueAt.After(f.Now) && need.Claims.LeavesAt(a, need.Rights()).Equal(nodes.DueAt) {
				longest = max(longest, a.Job.Notice)
			}
		}
	}
	return longest
}

// unbarred returns when the job could have some nodes, or failing that others, as far as claims
// and the circuit breaker go.
func (f future) unbarred(need fit.Need, nodes *fit.PlannedStart) (at time.Time) {
	for _, kept := range nodes.KeptNodes {
		node := f.State.Node(kept.Node)
		if node.ClosedTo(need.Shape.Class, nodes.DueAt) {
			at = unit.Later(at, node.Risk.ReopensAt)
		}
		if freed := need.Claims.Until(node); !freed.IsZero() {
			if others := fit.PlanStartWithin(need, func(n *cluster.Node) bool {
				return need.Claims.Until(n).IsZero()
			}); others != nil {
				return unit.Earlier(freed, others.DueAt)
			}
			return unit.Later(at, freed)
		}
	}
	return at
}

// shareFor goes by the team's share. Standings change with every start, so the whole backlog of a
// team that stands better now will not go first.
func (f future) shareFor(j policy.Waiting, pool *cluster.Pool, l line) why.Start {
	share := f.planner.Standings(pool, j.Class).PlaceOf(j.Job).Fraction() * pool.Capacity.Float()
	hours := 0.0
	for _, g := range l.groups {
		if g.head.Class == j.Class && g.head.SameUser(j.Job) {
			hours += float64(g.jobs) * g.head.GPUs().Hours(f.foresight.Left(g.head.Job, 0))
		}
	}
	if share == 0 {
		return why.Start{}
	}
	return why.Start{At: f.Now.Add(inHours(hours / share)), Basis: why.ByShare}
}

// limitFor waits for room in a limit.
func (f future) limitFor(j policy.Waiting, l line, limit cluster.Limit) why.Start {
	var supply queueing.Supply
	supply.Add(0, limit.Most()-limit.Used())
	for _, pool := range f.State.Pools() {
		f.addEnds(&supply, pool, limit.Counts)
	}
	return f.play(&supply, l, j, limit.Most(), limit.Counts, why.ByLimit)
}

// quotaFor takes the quota to follow owners' demand down, and to ease as the job waits.
func (f future) quotaFor(j policy.Waiting, pool *cluster.Pool, l line) why.Start {
	a := f.planner.Applicant(j, pool)
	limit := f.planner.Policy.Admit(a)
	var supply queueing.Supply
	supply.Add(0, limit.GPUs-pool.Claimed(work.Spot))
	if limit.GPUs == 0 {
		supply.Add(0, min(0, pool.Capacity-a.OwnerDemand-limit.Headroom))
	}
	for !limit.Eases.IsZero() {
		waited := limit.Eases.Sub(a.WaitingSince)
		a.WaitingSince = f.Now.Add(-waited)
		eased := f.planner.Policy.Admit(a)
		supply.Add(j.WaitingSince.Add(waited).Sub(f.Now), limit.Headroom-eased.Headroom)
		limit = eased
	}
	f.addEnds(&supply, pool, func(other *cluster.Job) bool { return other.Class != work.Unallocated })
	for _, g := range l.groups { // owners that wait are demand too, until they have run
		if g.head.Class.Owner() && !g.head.Limited() {
			supply.Add(f.foresight.Left(g.head.Job, 0), g.head.GPUs()*unit.GPUs(g.jobs))
		}
	}
	return f.play(&supply, l, j, pool.Capacity, func(other *cluster.Job) bool { return other.Class == work.Spot },
		why.ByQuota)
}
