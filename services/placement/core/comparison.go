package core

import (
	"fmt"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy/textbook"
)

// scheduleForComparison is a round under easy, srpt or serverfilling.
func (c *Core) scheduleForComparison() {
	clear(c.outlooks)
	c.arrivals, c.limitClaims, c.leads, c.nextRound = nil, nil, leads{}, time.Time{}
	c.takeUp(c.holds)
	c.tendReservations() // which an earlier policy may have left
	for start := range c.comparison.Round(c.now) {
		if c.commitFull() {
			break
		}
		c.begin(start)
	}
	c.changed = c.commitFull()
}

func (c *Core) begin(start textbook.Start) {
	j := start.Job
	if len(start.Victims) == 0 && c.cleared(start.Slots) {
		c.place(j, start.Pool, start.Slots, false)
		return
	}
	for _, a := range start.Victims {
		e := c.eviction(a, work.ByRemainingTime, fmt.Sprintf("evicted for job %d, which policy %s puts first", j.ID, c.state.Config.Policy))
		e.For = j.ID
		c.emit(e)
	}
	c.emit(event.HoldPlaced{Job: j.ID, Slots: start.Slots, Basis: c.basis(start.Pool), NextBest: event.NoAlternative})
	c.weight += len(start.Slots)
}
