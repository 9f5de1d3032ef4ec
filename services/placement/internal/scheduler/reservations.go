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

// maxReservations bounds what each round must tend.
const maxReservations = 64

// A reserver makes, moves and drops reservations.
type reserver struct {
	*commit.Builder
	planner    *planner.Planner
	claims     *claims.Claims
	reviewedAt map[work.JobID]time.Time // lately
}

// tend sees to the reservation of a job that has been tried in vain. It reports whether the
// jobs which that has kept waiting in this round should be tried again.
func (rs *reserver) tend(j policy.Waiting, d planner.Decision) (again bool) {
	switch r := j.Reservation; {
	case j.AsDebug:
	case r == nil:
		rs.reserve(j, d.Admitted)
	case !rs.State.Spending.Affords(j.Job, r.Pool):
		rs.claims.DropReservation(r, claims.Unaffordable)
		return true
	case j.Due:
		rs.claims.DropReservation(r, "its nodes are free, but it cannot start on them")
	case r.Estimated:
		rs.review(j, r)
	case j.Class == work.Budgeted:
		rs.exchange(j, r)
	}
	return false
}

// reserve keeps nodes for an owner's job that has found no room. Attempts leave at different times,
// so without that each node would go to smaller work as it cleared. A user has one reservation of
// each class at most.
func (rs *reserver) reserve(j policy.Waiting, pools []*cluster.Pool) {
	all := rs.State.Claims.Reservations()
	if !rs.planner.ReservesFor(j.Class) || len(all) >= maxReservations ||
		slices.ContainsFunc(all, func(r *cluster.Reservation) bool {
			return r.Job.Class == j.Class && r.Job.SameUser(j.Job)
		}) {
		return
	}
	if best := rs.soonest(j, pools); best != nil {
		rs.keep(j, best)
	}
}

// soonest goes by estimates only if nothing that is certain makes room for the job.
func (rs *reserver) soonest(j policy.Waiting, pools []*cluster.Pool) (best *fit.Reservation) {
	available := func(n *cluster.Node) bool {
		r := n.Reserved
		return r == nil || r.Job == j.Job ||
			((r.Estimated || j.Class < r.Job.Class) && claims.Overrides(rs.planner.Future(0), j.Job, r))
	}
	for _, estimating := range []bool{false, true} {
		for _, pool := range pools {
			if !rs.planner.DeservesReservation(j, pool, estimating) {
				continue
			}
			need := rs.planner.Displacing(j, pool)
			need.Estimating = estimating
			if r := fit.ReserveWithin(need, available); r != nil && r.DueAt.After(rs.Now) &&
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

func (rs *reserver) keep(j policy.Waiting, r *fit.Reservation) {
	for _, reserved := range r.ReservedNodes {
		if other := rs.State.Node(reserved.Node).Reserved; other != nil && other != j.Reservation {
			rs.claims.DropReservation(other,
				fmt.Sprintf("node %s is reserved for job %d instead, which goes before it", reserved.Node, j.ID))
		}
	}
	rs.Emit(event.ReservationMade{
		Job: j.ID, ReservedNodes: r.ReservedNodes, DueAt: r.DueAt, Displaces: r.Displaces, Estimated: r.Estimated,
	})
	rs.AddWeight(len(r.ReservedNodes) + len(r.Displaces))
}

// review moves a reservation that rests on estimates to nodes that are certain to be free, or
// that are now expected in less than half the time. One that is overdue is planned afresh.
func (rs *reserver) review(j policy.Waiting, r *cluster.Reservation) {
	if rs.Reached(unit.Later(r.MadeAt, rs.reviewedAt[r.Job.ID]).Add(planner.ReviewEvery)) {
		rs.reviewedAt[r.Job.ID] = rs.Now
		switch best := rs.soonest(j, []*cluster.Pool{r.Pool}); {
		case best == nil:
			rs.claims.DropReservation(r, "another organization is owed the time")
		case !best.Estimated || rs.Reached(r.DueAt) || 2*best.DueAt.Sub(rs.Now) < rs.planner.ReadyAt(r).Sub(rs.Now):
			rs.keep(j, best)
		}
	}
}

// exchange gives up reserved nodes that have cleared long before the rest, for others that are
// still busy. While other organizations wait for their share, that is worth some delay to the job:
// half of the longest protection, in all.
func (rs *reserver) exchange(j policy.Waiting, r *cluster.Reservation) {
	protection := rs.State.Config.Jobs.MaxProtection
	busy := func(n *cluster.Node) bool { return n.Staying(work.Budgeted) > 0 }
	if r.DueAt.Sub(rs.Now) <= protection/8 ||
		!slices.ContainsFunc(r.ReservedNodes, func(b work.ReservedNode) bool { return !busy(rs.State.Node(b.Node)) }) ||
		!rs.planner.Standings(r.Pool, j.Class).OwesOthersThan(j.Payer.Root()) {
		return
	}
	other := fit.ReserveWithin(rs.planner.Displacing(j, r.Pool), func(n *cluster.Node) bool {
		return busy(n) && (n.Reserved == nil || n.Reserved == r)
	})
	if other != nil && other.DueAt.After(rs.Now) && other.DueAt.Sub(r.FirstDueAt) <= protection/2 {
		rs.keep(j, other)
	}
}

// forgetOldReviews keeps reviewedAt small.
func (rs *reserver) forgetOldReviews() {
	maps.DeleteFunc(rs.reviewedAt, func(_ work.JobID, at time.Time) bool {
		return rs.Reached(at.Add(2 * planner.ReviewEvery))
	})
}
