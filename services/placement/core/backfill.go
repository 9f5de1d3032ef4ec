package core

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// delays reports whether a job that started now might still be there when a reservation is due.
// A time that is certain is not staked on an estimate; one that is an estimate itself may be.
func (c *Core) delays(j *cluster.Job, r *cluster.Reservation) bool {
	stays := stay(j)
	if r.Trusts(j) {
		stays = longestRun(j)
	}
	if r.Estimated {
		stays = min(stays, c.trustedRun(j))
	}
	return stays > max(0, c.foresight().Due(r).Sub(c.now))
}

// trustedRun returns the time within which a job will end, or can be trusted to.
func (c *Core) trustedRun(j *cluster.Job) time.Duration {
	if within, known := c.runTimes.Within(j); known {
		return min(within, longestRun(j))
	}
	return longestRun(j)
}

// overrides reports whether a job has a better right to some nodes than their reservation.
func (c *Core) overrides(j *cluster.Job, r *cluster.Reservation) bool {
	switch holder := r.Job; {
	case j.Class != holder.Class:
		return j.Class < holder.Class
	case j.SameUser(holder) && j.Priority != holder.Priority:
		return j.Priority > holder.Priority
	case j.SameUser(holder):
		return j.ID < holder.ID && j.Turn.Compare(holder.Turn) < 0
	case j.Class == work.HP:
		return j.Turn.Compare(holder.Turn) < 0
	}
	tree := c.standings(r.Pool, j.Class)
	return tree.PlaceOf(j).Displaces(tree.PlaceOf(r.Job))
}
