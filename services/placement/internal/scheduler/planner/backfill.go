package planner

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
)

// delays reports whether a job that started now might still be there when a reservation is due.
// A time that is certain is not staked on an estimate; one that is an estimate itself may be.
func (p *Planner) delays(j *cluster.Job, r *cluster.Reservation) bool {
	stays := Stay(j)
	if r.Trusts(j) {
		stays = LongestRun(j)
	}
	if r.Estimated {
		stays = min(stays, p.TrustedRun(j))
	}
	return stays > max(0, p.Future(0).Due(r).Sub(p.Now))
}

// TrustedRun returns the time within which a job will end, or can be trusted to.
func (p *Planner) TrustedRun(j *cluster.Job) time.Duration {
	if within, known := p.runTimes.Within(j); known {
		return min(within, LongestRun(j))
	}
	return LongestRun(j)
}

// Overrides reports whether a job has a better right to some nodes than their reservation.
func (p *Planner) Overrides(j *cluster.Job, r *cluster.Reservation) bool {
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
	tree := p.Standings(r.Pool, j.Class)
	return tree.PlaceOf(j).Displaces(tree.PlaceOf(r.Job))
}

// DeservesReservation reports whether GPUs may stand idle for a job. A certain time is a promise, which an
// organization that has had its share does not get. An estimate is for a job that smaller ones
// could starve, and while another organization waits for its share, only once the job has aged.
func (p *Planner) DeservesReservation(j policy.Waiting, pool *cluster.Pool, estimating bool) bool {
	switch {
	case estimating && (!p.Policy.Estimates || (j.GPUs() <= unit.GPU && !j.Aged)):
		return false
	case j.Class == work.HP:
		// A smaller one soon finds room by chance, and every hp job that it held up would wait too.
		return !estimating || j.Aged || j.GPUs() >= pool.Capacity/4
	}
	tree := p.Standings(pool, j.Class)
	if !tree.PlaceOf(j.Job).OverShare() && (!estimating || j.Aged) {
		return true
	}
	return estimating && !tree.OwesOthersThan(j.Payer.Root())
}
