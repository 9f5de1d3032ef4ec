package core

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/event"
	"github.com/ebb-scheduler/ebb/services/internal/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/plan"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
)

// maxReservations bounds what each round must tend.
const maxReservations = 64

// reserve keeps nodes for a job that has found no room. Protections end at different times, so
// without that each node would go to smaller work as it cleared. A user has one reservation at most.
func (c *Core) reserve(j policy.Waiting, d decision) {
	all := c.state.Reservations()
	if !c.policy.Reservations || len(all) >= maxReservations ||
		slices.ContainsFunc(all, func(r *cluster.Reservation) bool { return r.Job.Account() == j.Account() }) {
		return
	}
	var best *plan.Reservation
	for _, pool := range d.admitted {
		if c.standings(pool, j.Class).PlaceOf(j.Job).OverShare() && (j.Workers == 1 || c.owedTeamWaits(pool)) {
			continue // keeping GPUs idle for it would be at the cost of those who are owed time
		}
		if r := plan.Reserve(c.displacing(j, pool)); r != nil && r.DueAt.After(c.now) && (best == nil || r.DueAt.Before(best.DueAt)) {
			best = r
		}
	}
	if best != nil {
		c.emit(event.ReservationMade{Job: j.ID, Berths: best.Berths, DueAt: best.DueAt, Displaces: best.Displaces})
		c.weight += len(best.Berths) + len(best.Displaces)
	}
}

// owedTeamWaits reports whether an organization within its share has a budgeted job waiting.
// Beside an idle one, all that are busy may be over theirs.
func (c *Core) owedTeamWaits(pool *cluster.Pool) bool {
	return slices.ContainsFunc(c.state.Queues(), func(q *cluster.Queue) bool {
		return q.Class == work.Budgeted && q.Accepts(pool.Name) && !c.standings(pool, q.Class).PlaceOf(q.Head()).OverShare()
	})
}

// tendReservations starts the jobs whose nodes are ready, and drops the reservations that can no
// longer be kept. Protection counts from a start that may come a little after the placing, so a
// reservation may run late by that much.
func (c *Core) tendReservations() {
	for _, r := range slices.Clone(c.state.Reservations()) {
		if c.commitFull() {
			return
		}
		j := c.waiting(r.Job)
		switch ready := plan.ReadyAt(c.need(j, r.Pool), r, c.state.Node); {
		case !c.policy.Reservations:
			c.drop(r, "reservations were switched off")
		case ready.IsZero() || ready.Sub(r.DueAt) > c.lateness():
			c.drop(r, "its nodes will not be free in time after all")
		case ready.After(c.now):
		case c.outranked(r.Job):
			c.drop(r, "its user has a job of higher priority")
		default:
			if d := c.decide(j); d.plan != nil {
				c.carryOut(j, d)
			} else {
				c.drop(r, "its nodes are free, but it cannot start on them")
			}
		}
	}
}

// outranked reports whether a job's user has one of higher priority that no limit holds back.
func (c *Core) outranked(j *cluster.Job) bool {
	return slices.ContainsFunc(c.state.Queues(), func(q *cluster.Queue) bool {
		head := q.Head()
		return head.Account() == j.Account() && head.Class == j.Class && head.Priority > j.Priority && head.Payer.Limiting(head.Shape) == nil
	})
}

func (c *Core) lateness() time.Duration {
	return c.state.Config.Jobs.LaunchTimeout + c.state.Config.Jobs.MaxNotice
}

func (c *Core) drop(r *cluster.Reservation, reason string) {
	c.emit(event.ReservationDropped{Job: r.Job.ID, Reason: reason})
}
