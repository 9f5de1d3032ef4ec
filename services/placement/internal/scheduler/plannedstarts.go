package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/claims"
	"github.com/ebb-scheduler/ebb/services/placement/internal/commit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
	"github.com/ebb-scheduler/ebb/services/placement/internal/scheduler/planner"
)

// maxPlannedStarts bounds what each round must tend.
const maxPlannedStarts = 64

// A startPlanner makes, moves and drops planned starts.
type startPlanner struct {
	*commit.Builder
	planner    *planner.Planner
	claims     *claims.Claims
	reviewedAt map[work.JobID]time.Time // lately
}

// tend sees to the planned start of a job that has been tried in vain. It reports whether the
// jobs which that has kept waiting in this round should be tried again.
func (rs *startPlanner) tend(j policy.Waiting, d planner.Decision) (again bool) {
	switch r := j.PlannedStart; {
	case j.AsDebug:
	case r == nil:
		rs.plan(j, d.Admitted)
	case !rs.State.Spending.Affords(j.Job, r.Pool):
		rs.claims.DropPlannedStart(r, claims.Unaffordable)
		return true
	case j.Due:
		rs.claims.DropPlannedStart(r, "its nodes are free, but it cannot start on them")
	case r.Estimated:
		rs.review(j, r)
	case j.Class == work.Budgeted:
		rs.exchange(j, r)
	}
	return false
}

// plan keeps nodes for an owner's job that has found no room. Attempts leave at different times,
// so without that each node would go to smaller work as it cleared. A user has one planned start of
// each class at most.
func (rs *startPlanner) plan(j policy.Waiting, pools []*cluster.Pool) {
	all := rs.State.Claims.PlannedStarts()
	if !rs.planner.PlansStartsFor(j.Class) || len(all) >= maxPlannedStarts ||
		slices.ContainsFunc(all, func(r *cluster.PlannedStart) bool {
			return r.Job.Class == j.Class && r.Job.SameUser(j.Job)
		}) {
		return
	}
	if best := rs.soonest(j, pools); best != nil {
		rs.keep(j, best)
	}
}

// soonest goes by estimates only if nothing that is certain makes room for the job.
func (rs *startPlanner) soonest(j policy.Waiting, pools []*cluster.Pool) (best *fit.PlannedStart) {
	available := func(n *cluster.Node) bool {
		r := n.Planned
		return r == nil || r.Job == j.Job ||
			((r.Estimated || j.Class < r.Job.Class) && claims.Overrides(rs.planner.Future(0), j.Job, r))
	}
	for _, estimating := range []bool{false, true} {
		for _, pool := range pools {
			if !rs.planner.DeservesPlannedStart(j, pool, estimating) {
				continue
			}
			need := rs.planner.Displacing(j, pool)
			need.Estimating = estimating
			rs.planner.Effort += planningEffort * len(pool.Nodes)
			if r := fit.PlanStartWithin(need, available); r != nil && r.DueAt.After(rs.Now) &&
				(best == nil || r.DueAt.Before(best.DueAt)) {
				best = r
			}
		}
		if best != nil {
			break
		}
	}
	return best
}

func (rs *startPlanner) keep(j policy.Waiting, r *fit.PlannedStart) {
	for _, kept := range r.KeptNodes {
		if other := rs.State.Node(kept.Node).Planned; other != nil && other != j.PlannedStart {
			rs.claims.DropPlannedStart(other,
				fmt.Sprintf("node %s is kept for job %d instead, which goes before it", kept.Node, j.ID))
		}
	}
	rs.Emit(event.StartPlanned{
		Job: j.ID, KeptNodes: r.KeptNodes, DueAt: r.DueAt, Displaces: r.Displaces, Estimated: r.Estimated,
	})
	rs.AddWeight(len(r.KeptNodes) + len(r.Displaces))
}

// review moves a planned start that rests on estimates to nodes that are certain to be free, or
// that are now expected in less than half the time. One that is overdue is planned afresh.
func (rs *startPlanner) review(j policy.Waiting, r *cluster.PlannedStart) {
	if rs.Reached(unit.Later(r.MadeAt, rs.reviewedAt[r.Job.ID]).Add(planner.ReviewEvery)) {
		rs.reviewedAt[r.Job.ID] = rs.Now
		switch best := rs.soonest(j, []*cluster.Pool{r.Pool}); {
		case best == nil:
			rs.claims.DropPlannedStart(r, "another organization is owed the time")
		case !best.Estimated || rs.Reached(r.DueAt) || 2*best.DueAt.Sub(rs.Now) < rs.planner.ReadyAt(r).Sub(rs.Now):
			rs.keep(j, best)
		}
	}
}

// exchange gives up kept nodes that have cleared long before the rest, for others that are
// still busy. While other organizations wait for their share, that is worth some delay to the job:
// half of the longest protection, in all.
func (rs *startPlanner) exchange(j policy.Waiting, r *cluster.PlannedStart) {
	protection := rs.State.Config.Jobs.MaxProtection
	busy := func(n *cluster.Node) bool { return n.Staying(work.Budgeted) > 0 }
	if r.DueAt.Sub(rs.Now) <= protection/8 ||
		!slices.ContainsFunc(r.KeptNodes, func(b work.KeptNode) bool { return !busy(rs.State.Node(b.Node)) }) ||
		!rs.planner.Standings(r.Pool, j.Class).OwesOthersThan(j.Payer.Root()) {
		return
	}
	rs.planner.Effort += planningEffort * len(r.Pool.Nodes)
	other := fit.PlanStartWithin(rs.planner.Displacing(j, r.Pool), func(n *cluster.Node) bool {
		return busy(n) && (n.Planned == nil || n.Planned == r)
	})
	if other != nil && other.DueAt.After(rs.Now) && other.DueAt.Sub(r.FirstDueAt) <= protection/2 {
		rs.keep(j, other)
	}
}

// forgetOldReviews keeps reviewedAt small.
func (rs *startPlanner) forgetOldReviews() {
	maps.DeleteFunc(rs.reviewedAt, func(_ work.JobID, at time.Time) bool {
		return rs.Reached(at.Add(2 * planner.ReviewEvery))
	})
}
