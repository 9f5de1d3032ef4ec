package core

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
)

// schedule is one round.
func (c *Core) schedule() {
	switch {
	case c.comparison != nil:
		c.scheduleForComparison()
		return
	case c.changed:
		c.fullRound()
	case c.leads.kept():
		c.quickRound()
	default: // A submission frees nothing, so the jobs that were waiting before need not be tried again.
		clear(c.outlooks)
		c.limitClaims, _ = c.tryInTurn(c.takeArrivals(), anyJob)
	}
	if c.changed = c.commitFull(); c.leads.kept() {
		c.nextRound = c.leads.since.Add(fullRoundEvery)
	}
}

// fullRound tries the head of every queue, once those jobs have started whose holds have cleared.
func (c *Core) fullRound() {
	clear(c.outlooks)
	c.arrivals, c.nextRound = nil, time.Time{}
	c.renewLeads()
	c.takeUp(c.holds)
	c.tendReservations()
	heads := make([]*cluster.Job, len(c.state.Queues()))
	for i, q := range c.state.Queues() {
		heads[i] = q.Head()
	}
	c.limitClaims, _ = c.tryInTurn(heads, anyJob)
}

// tryInTurn tries the heads of some queues, if they are worth it when their turn comes. When one must
// wait, so must the rest of its queue.
func (c *Core) tryInTurn(heads []*cluster.Job, worth func(*cluster.Job) bool) (_ limitClaims, started bool) {
	if len(heads) == 0 {
		return nil, false
	}
	lineup := policy.NewLineup(&c.policy)
	for _, j := range heads {
		w := c.waiting(j)
		w.Due = c.isDue(j.Reservation)
		lineup.Add(w)
	}
	var stuck obstacles
	for j, ok := lineup.Next(); ok && !c.commitFull(); j, ok = lineup.Next() {
		switch queue := j.Queue(); {
		case !worth(j.Job):
		case j.AsDebug && !c.goesFirst(j.Job): // the allowance has run out in this round
			lineup.Add(c.waiting(j.Job))
		case c.try(j, &stuck):
			if started = true; c.policy.ByStanding(j.Class) {
				lineup.Reorder()
			}
			if queue.Len() > 0 {
				lineup.Add(c.waiting(queue.Head()))
			}
		default:
			c.leads.note(j)
		}
	}
	return stuck.limits, started
}

func (c *Core) isDue(r *cluster.Reservation) bool { return r != nil && !c.readyAt(r).After(c.now) }

func (c *Core) arrive(j *cluster.Job) {
	if c.changed = c.changed || c.policy.InLine || (len(c.limitClaims) > 0 && !c.leads.kept()); !c.changed {
		c.arrivals = append(c.arrivals, j)
	}
}

// takeArrivals returns those that are the heads of their queues.
func (c *Core) takeArrivals() (heads []*cluster.Job) {
	heads, c.arrivals = c.arrivals, nil
	return slices.DeleteFunc(heads, notHead)
}

func notHead(j *cluster.Job) bool { return !j.Queued() || j.Queue().Head() != j }

// try gives a job its GPUs and reports that, or else notes what stands in its way.
func (c *Core) try(j policy.Waiting, stuck *obstacles) bool {
	if slices.Contains(stuck.pools, j.Pool) || stuck.limits.on(j.Job).blocker(j.Job) != nil {
		return false
	}
	ordinary := j.Class == work.Budgeted && !j.AsDebug && j.Reservation == nil
	if ordinary && stuck.noRoom.covers(j.Job, c.trustedRun) {
		return false
	}
	d := c.decide(j)
	if d.plan != nil {
		c.carryOut(j, d)
		return true
	}
	if c.nextRound = unit.Earlier(c.nextRound, d.retryAt); c.policy.InLine {
		stuck.pools = append(stuck.pools, d.admitted...)
	}
	if ordinary && !d.pricedOut {
		stuck.noRoom.add(j.Job)
	}
	if d.limiting != nil && j.Aged {
		stuck.limits.add(claimOnLimit{d.limiting, j.Job})
	}
	if !c.quick {
		c.wait(j, d)
	}
	return false
}

func (c *Core) waiting(j *cluster.Job) policy.Waiting {
	w := policy.Waiting{Job: j, AsDebug: c.goesFirst(j), Exposure: 1}
	w.Aged = c.policy.Foresees && c.now.Sub(j.WaitingSince) >= c.state.Config.Jobs.Ageing
	if c.policy.ByStanding(j.Class) {
		w.Place = c.standings(j.Pool, j.Class).PlaceOf(j)
	}
	if j.Class == work.Spot && c.state.Config.Uses(config.RunTimes) {
		w.Exposure = c.runTimes.Exposure(j)
	}
	return w
}

func (c *Core) carryOut(j policy.Waiting, d decision) {
	c.foresee(j.Job, d.pool, len(d.plan.Slots))
	if d.idle {
		c.place(j.Job, d.pool, d.plan.Slots, j.AsDebug)
		return
	}
	for _, v := range d.plan.Victims {
		cause, reason := grounds(j, v.Attempt)
		e := c.eviction(v.Attempt, cause, reason)
		e.For, e.Cost = j.ID, v.Cost
		c.emit(e)
	}
	c.emit(event.HoldPlaced{
		Job: j.ID, Slots: d.plan.Slots, Basis: c.basis(d.pool), Debug: j.AsDebug,
		Cost: d.plan.Cost, NextBest: d.plan.NextBest, NextBestVictims: d.plan.NextBestVictims,
	})
	c.weight += len(d.plan.Slots)
}

func (c *Core) place(j *cluster.Job, pool *cluster.Pool, slots []work.Slot, debug bool) {
	id := work.AttemptID{Job: j.ID, Number: j.Attempts + 1}
	c.emit(event.AttemptPlaced{Attempt: id, Slots: slots, Basis: c.basis(pool), Debug: debug, Port: c.state.FreePort(slots[0].Node, id)})
	c.weight += len(slots)
}

func (c *Core) basis(pool *cluster.Pool) event.Basis {
	return event.Basis{Config: c.state.Revision, Quota: pool.Quota.Revision, CostModel: pool.CostModel().Revision}
}

// takeUp starts those of some jobs whose holds have cleared.
func (c *Core) takeUp(holds []work.JobID) {
	for _, id := range slices.Clone(holds) {
		if j := c.state.Job(id); c.cleared(j.Hold) && !c.commitFull() {
			c.place(j, j.Pool, j.Hold, j.Debug)
		}
	}
}

// cleared reports whether everything that was in the slots has gone. A node's slots are adjacent.
func (c *Core) cleared(slots []work.Slot) bool {
	var room cluster.Room
	for i, slot := range slots {
		if i == 0 || slot.Node != slots[i-1].Node {
			room.CopyFrom(&c.state.Node(slot.Node).Now)
			room.Floor()
		}
		if room.Take(slot); room.Overdrawn() {
			return false
		}
	}
	return true
}
