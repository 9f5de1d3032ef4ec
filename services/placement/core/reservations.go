package core

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
)

// maxReservations bounds what each round must tend.
const maxReservations = 64

// reviewEvery is how often a reservation that rests on estimates looks for better nodes.
const reviewEvery = 10 * time.Minute

const unaffordable = "a spending limit can no longer pay for it"

// wait sees to the reservation of a job that has been tried in vain.
func (c *Core) wait(j policy.Waiting, d decision) {
	switch r := j.Reservation; {
	case j.AsDebug:
	case r == nil:
		c.reserve(j, d.admitted)
	case !c.state.Affords(j.Job, r.Pool):
		c.drop(r, unaffordable)
		c.nextRound = c.now // for those that it has kept waiting in this round
	case j.Due:
		c.drop(r, "its nodes are free, but it cannot start on them")
	case r.Estimated:
		c.review(j, r)
	case j.Class == work.Budgeted:
		c.exchange(j, r)
	}
}

// reserve keeps nodes for an owner's job that has found no room. Attempts leave at different times,
// so without that each node would go to smaller work as it cleared. A user has one reservation of
// each class at most.
func (c *Core) reserve(j policy.Waiting, pools []*cluster.Pool) {
	all := c.state.Reservations()
	if !c.reservesFor(j.Class) || len(all) >= maxReservations ||
		slices.ContainsFunc(all, func(r *cluster.Reservation) bool { return r.Job.Class == j.Class && r.Job.SameUser(j.Job) }) {
		return
	}
	if best := c.soonest(j, pools); best != nil {
		c.keep(j, best)
	}
}

func (c *Core) reservesFor(class work.Class) bool {
	return c.policy.Reservations && (class == work.Budgeted || (class == work.HP && c.policy.Foresees))
}

// soonest goes by estimates only if nothing that is certain makes room for the job.
func (c *Core) soonest(j policy.Waiting, pools []*cluster.Pool) (best *fit.Reservation) {
	available := func(n *cluster.Node) bool {
		r := n.Reserved
		return r == nil || r.Job == j.Job || ((r.Estimated || j.Class < r.Job.Class) && c.overrides(j.Job, r))
	}
	for _, estimating := range []bool{false, true} {
		for _, pool := range pools {
			if !c.deserves(j, pool, estimating) {
				continue
			}
			need := c.displacing(j, pool)
			need.Estimating = estimating
			if r := fit.ReserveWithin(need, available); r != nil && r.DueAt.After(c.now) && (best == nil || r.DueAt.Before(best.DueAt)) {
				best = r
			}
		}
		if best != nil {
			break
		}
	}
	return best
}

// deserves reports whether GPUs may stand idle for a job. A certain time is a promise, which an
// organization that has had its share does not get. An estimate is for a job that smaller ones
// could starve, and while another organization waits for its share, only once the job has aged.
func (c *Core) deserves(j policy.Waiting, pool *cluster.Pool, estimating bool) bool {
	switch {
	case estimating && (!c.policy.Estimates || (j.GPUs() <= unit.GPU && !j.Aged)):
		return false
	case j.Class == work.HP:
		// A smaller one soon finds room by chance, and every hp job that it held up would wait too.
		return !estimating || j.Aged || j.GPUs() >= pool.Capacity/4
	}
	tree := c.standings(pool, j.Class)
	if !tree.PlaceOf(j.Job).OverShare() && (!estimating || j.Aged) {
		return true
	}
	return estimating && !tree.OwesOthersThan(j.Payer.Root())
}

func (c *Core) keep(j policy.Waiting, r *fit.Reservation) {
	for _, berth := range r.Berths {
		if other := c.state.Node(berth.Node).Reserved; other != nil && other != j.Reservation {
			c.drop(other, fmt.Sprintf("node %s is reserved for job %d instead, which goes before it", berth.Node, j.ID))
		}
	}
	c.emit(event.ReservationMade{Job: j.ID, Berths: r.Berths, DueAt: r.DueAt, Displaces: r.Displaces, Estimated: r.Estimated})
	c.weight += len(r.Berths) + len(r.Displaces)
}

// review moves a reservation that rests on estimates to nodes that are certain to be free, or
// that are now expected in less than half the time. One that is overdue is planned afresh.
func (c *Core) review(j policy.Waiting, r *cluster.Reservation) {
	if reached(c.now, unit.Later(r.MadeAt, c.reviewedAt[r.Job.ID]).Add(reviewEvery)) {
		c.reviewedAt[r.Job.ID] = c.now
		switch best := c.soonest(j, []*cluster.Pool{r.Pool}); {
		case best == nil:
			c.drop(r, "another organization is owed the time")
		case !best.Estimated || reached(c.now, r.DueAt) || 2*best.DueAt.Sub(c.now) < c.readyAt(r).Sub(c.now):
			c.keep(j, best)
		}
	}
}

// exchange gives up reserved nodes that have cleared long before the rest, for others that are
// still busy. While other organizations wait for their share, that is worth some delay to the job:
// half of the longest protection, in all.
func (c *Core) exchange(j policy.Waiting, r *cluster.Reservation) {
	protection := c.state.Config.Jobs.MaxProtection
	busy := func(n *cluster.Node) bool { return n.Staying(work.Budgeted) > 0 }
	if r.DueAt.Sub(c.now) <= protection/8 ||
		!slices.ContainsFunc(r.Berths, func(b work.Berth) bool { return !busy(c.state.Node(b.Node)) }) ||
		!c.standings(r.Pool, j.Class).OwesOthersThan(j.Payer.Root()) {
		return
	}
	other := fit.ReserveWithin(c.displacing(j, r.Pool), func(n *cluster.Node) bool { return busy(n) && (n.Reserved == nil || n.Reserved == r) })
	if other != nil && other.DueAt.After(c.now) && other.DueAt.Sub(r.FirstDueAt) <= protection/2 {
		c.keep(j, other)
	}
}

// tendReservations drops those that can no longer be kept.
func (c *Core) tendReservations() {
	maps.DeleteFunc(c.reviewedAt, func(_ work.JobID, at time.Time) bool { return reached(c.now, at.Add(2*reviewEvery)) })
	for _, r := range slices.Clone(c.state.Reservations()) {
		switch ready := c.readyAt(r); {
		case c.commitFull():
		case !c.reservesFor(r.Job.Class):
			c.drop(r, "reservations were switched off")
		case !c.state.Affords(r.Job, r.Pool):
			c.drop(r, unaffordable)
		case ready.IsZero() || (!r.Estimated && ready.Sub(r.DueAt) > c.lateness()):
			c.drop(r, "its nodes will not be free in time after all")
		}
	}
}

// lateness is how far a reservation may overrun: protection counts from a start that may come a
// little after the placing.
func (c *Core) lateness() time.Duration {
	return c.state.Config.Jobs.LaunchTimeout + c.state.Config.Jobs.MaxNotice
}

func (c *Core) drop(r *cluster.Reservation, reason string) {
	c.emit(event.ReservationDropped{Job: r.Job.ID, Reason: reason})
}
