package core

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/config"
	"github.com/ebb-scheduler/ebb/services/internal/event"
	"github.com/ebb-scheduler/ebb/services/internal/unit"
	"github.com/ebb-scheduler/ebb/services/internal/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
)

// schedule is one round. Jobs whose holds have cleared start first. Then the heads of the queues
// are tried, best class first; when one must wait, so must the rest of its queue.
func (c *Core) schedule() {
	c.takeUpHolds()

	turn := func(a, b policy.Waiting) int { return cmp.Or(cmp.Compare(a.Class, b.Class), c.policy.Order(a, b)) }
	heads := make([]policy.Waiting, 0, len(c.state.Queues()))
	for _, q := range c.state.Queues() {
		heads = append(heads, c.waiting(q.Head()))
	}
	slices.SortFunc(heads, turn)

	c.nextRound = time.Time{}
	for len(heads) > 0 && !c.commitFull() {
		j, queue := heads[0], heads[0].Queue()
		d := c.decide(j)
		if d.plan == nil {
			c.nextRound = unit.Earlier(c.nextRound, d.retryAt)
			heads = heads[1:]
			continue
		}
		c.carryOut(j.Job, d)
		if queue.Len() == 0 {
			heads = heads[1:]
		} else {
			next := c.waiting(queue.Head())
			at, _ := slices.BinarySearchFunc(heads[1:], next, turn)
			copy(heads, heads[1:at+1])
			heads[at] = next
		}
	}
	c.changed = c.commitFull()
}

func (c *Core) waiting(j *cluster.Job) policy.Waiting {
	if j.Class != work.Spot || !c.state.Config.Uses(config.RunTimes) {
		return policy.Waiting{Job: j, Exposure: 1}
	}
	return policy.Waiting{Job: j, Exposure: c.runTimes.Exposure(j)}
}

func (c *Core) carryOut(j *cluster.Job, d decision) {
	if d.idle {
		c.place(j, d.pool, d.plan.Slots)
		return
	}
	terms := d.pool.CostModel().Terms
	for _, v := range d.plan.Victims {
		var lost time.Duration
		if v.Started() {
			lost = terms.LostWork(c.now.Sub(v.StartedAt))
		}
		c.emit(event.AttemptEvicted{
			Attempt:  v.ID,
			For:      j.ID,
			Cause:    work.ByClass,
			Reason:   fmt.Sprintf("evicted for job %d", j.ID),
			KillAt:   c.now.Add(v.Job.Notice),
			Broken:   v.InsideGuarantee(c.now),
			LostWork: lost,
			Cost:     v.Cost,
		})
	}
	c.emit(event.HoldPlaced{Job: j.ID, Slots: d.plan.Slots, Basis: c.basis(d.pool), Cost: d.plan.Cost, NextBest: d.plan.NextBest})
	c.weight += len(d.plan.Slots)
}

func (c *Core) place(j *cluster.Job, pool *cluster.Pool, slots []work.Slot) {
	c.emit(event.AttemptPlaced{Attempt: work.AttemptID{Job: j.ID, Number: j.Attempts + 1}, Slots: slots, Basis: c.basis(pool)})
	c.weight += len(slots)
}

func (c *Core) basis(pool *cluster.Pool) event.Basis {
	return event.Basis{Config: c.state.Revision, Quota: pool.Quota.Revision, CostModel: pool.CostModel().Revision}
}

func (c *Core) takeUpHolds() {
	for _, id := range slices.Clone(c.holds) {
		if j := c.state.Job(id); c.cleared(j.Hold) && !c.commitFull() {
			c.place(j, j.Pool, j.Hold)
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
