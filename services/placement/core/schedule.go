package core

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/config"
	"github.com/ebb-scheduler/ebb/services/internal/event"
	"github.com/ebb-scheduler/ebb/services/internal/unit"
	"github.com/ebb-scheduler/ebb/services/internal/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
)

// schedule is one round. Jobs whose holds have cleared or whose reservations are due start first.
// Then the heads of the queues are tried in turn; when one must wait, so must the rest of its queue.
func (c *Core) schedule() {
	c.nextRound, c.standings = time.Time{}, standings{}
	c.takeUpHolds()
	c.tendReservations()

	lineup := policy.NewLineup(&c.policy)
	for _, q := range c.state.Queues() {
		lineup.Add(c.waiting(q.Head()))
	}
	var blocked []*cluster.Pool
	for j, ok := lineup.Next(); ok && !c.commitFull(); j, ok = lineup.Next() {
		if j.AsDebug && !c.goesFirst(j.Job) { // the allowance has run out in this round
			lineup.Add(c.waiting(j.Job))
			continue
		}
		if slices.Contains(blocked, j.Pool) {
			continue
		}
		queue, d := j.Queue(), c.decide(j)
		if d.plan == nil {
			c.nextRound = unit.Earlier(c.nextRound, d.retryAt)
			if c.reserve(j, d); c.policy.InLine {
				blocked = append(blocked, d.admitted...)
			}
			continue
		}
		if c.carryOut(j, d); c.policy.ByStanding(j.Class) {
			lineup.Reorder()
		}
		if queue.Len() > 0 {
			lineup.Add(c.waiting(queue.Head()))
		}
	}
	c.changed = c.commitFull()
}

func (c *Core) waiting(j *cluster.Job) policy.Waiting {
	w := policy.Waiting{Job: j, AsDebug: c.goesFirst(j), Exposure: 1}
	if c.policy.ByStanding(j.Class) {
		w.Place = c.placeIn(j.Pool, j)
	}
	if j.Class == work.Spot && c.state.Config.Uses(config.RunTimes) {
		w.Exposure = c.runTimes.Exposure(j)
	}
	return w
}

func (c *Core) carryOut(j policy.Waiting, d decision) {
	c.charge(j.Job, d.pool)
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
	c.emit(event.HoldPlaced{Job: j.ID, Slots: d.plan.Slots, Basis: c.basis(d.pool), Cost: d.plan.Cost, NextBest: d.plan.NextBest, Debug: j.AsDebug})
	c.weight += len(d.plan.Slots)
}

func (c *Core) place(j *cluster.Job, pool *cluster.Pool, slots []work.Slot, debug bool) {
	c.emit(event.AttemptPlaced{Attempt: work.AttemptID{Job: j.ID, Number: j.Attempts + 1}, Slots: slots, Basis: c.basis(pool), Debug: debug})
	c.weight += len(slots)
}

func (c *Core) basis(pool *cluster.Pool) event.Basis {
	return event.Basis{Config: c.state.Revision, Quota: pool.Quota.Revision, CostModel: pool.CostModel().Revision}
}

func (c *Core) takeUpHolds() {
	for _, id := range slices.Clone(c.holds) {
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
		}
		if room.Take(slot); room.Overdrawn() {
			return false
		}
	}
	return true
}
