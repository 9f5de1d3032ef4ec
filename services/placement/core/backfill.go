package core

import (
	"cmp"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/plan"
)

// delays reports whether a job that started now might still be there when a reservation is due.
// A time that is certain is not staked on an estimate; one that is an estimate itself may be.
func (c *Core) delays(j *cluster.Job, r *cluster.Reservation) bool {
	stays := stay(j)
	if r.Trusts(j) {
		stays = longestRun(j)
	}
	if r.Estimated {
		if expected, known := c.runTimes.Within(j); known {
			stays = min(stays, expected)
		}
	}
	return stays > max(0, foresight{c}.Due(r).Sub(c.now))
}

// overrides reports whether a job has a better right to some nodes than their reservation.
func (c *Core) overrides(j *cluster.Job, r *cluster.Reservation) bool {
	switch holder := r.Job; {
	case j.Class != holder.Class:
		return j.Class < holder.Class
	case j.SameUser(holder):
		return cmp.Or(cmp.Compare(holder.Priority, j.Priority), cmp.Compare(j.Turn, holder.Turn)) < 0
	case j.Class == work.HP:
		return j.Turn < holder.Turn
	}
	tree := c.standings(r.Pool, j.Class)
	return tree.PlaceOf(j).Displaces(tree.PlaceOf(r.Job))
}

// foresight is what the core expects now.
type foresight struct{ *Core }

// End returns when an attempt is expected to end by itself.
func (f foresight) End(a *cluster.Attempt) time.Time {
	var running time.Duration
	if a.Started() {
		running = f.now.Sub(a.StartedAt)
	}
	return f.now.Add(f.runTimes.Left(a.Job, running))
}

// Due returns when a reservation's nodes will be ready. An estimate is made afresh in each round,
// so that a job which ends early does not have its place filled by another.
func (f foresight) Due(r *cluster.Reservation) time.Time {
	if !r.Estimated {
		return r.DueAt
	}
	o := f.outlook(r.Pool)
	due, known := o.dues[r]
	if !known {
		due = f.readyAt(r)
		o.dues[r] = due
	}
	return due
}

func (c *Core) readyAt(r *cluster.Reservation) time.Time {
	return plan.ReadyAt(c.need(c.waiting(r.Job), r.Pool), r, c.state.Node)
}
