package core

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// demand caches a pool's owner demand between events.
type demand struct {
	byOrganization cluster.Demand
	total          unit.GPUs
	current        bool
}

func (c *Core) ownerDemand(pool *cluster.Pool) *demand {
	d := c.demand[pool]
	if d == nil {
		d = &demand{}
		c.demand[pool] = d
	}
	if !d.current {
		d.byOrganization = pool.OwnerDemand(d.byOrganization)
		d.total, d.current = d.byOrganization.Total(), true
	}
	return d
}

func (c *Core) forgetDemand() {
	for _, pool := range c.state.Pools() {
		if d := c.demand[pool]; d != nil {
			d.current = false
		}
	}
}

// A peak is the highest demand in a pool since its last sample.
type peak struct {
	byOrganization cluster.Demand
	total          unit.GPUs
}

func (c *Core) notePeaks() {
	for _, pool := range c.state.Pools() {
		p, d := c.peaks[pool.Name], c.ownerDemand(pool)
		if p == nil {
			p = &peak{}
			c.peaks[pool.Name] = p
		}
		p.total = max(p.total, d.total)
		for org, gpus := range d.byOrganization {
			if org == len(p.byOrganization) {
				p.byOrganization = append(p.byOrganization, 0)
			}
			p.byOrganization[org] = max(p.byOrganization[org], gpus)
		}
	}
}

// nextSample falls on a multiple of the interval, except that the first is taken at once.
func (c *Core) nextSample() time.Time {
	if !slices.ContainsFunc(c.state.Pools(), lends) {
		return time.Time{}
	}
	if c.sampledAt.IsZero() {
		return c.now
	}
	every := c.state.Config.Spot.RefreshEvery
	return c.sampledAt.Truncate(every).Add(every)
}

func (c *Core) sample() {
	c.notePeaks()
	for _, pool := range c.state.Pools() {
		if !lends(pool) {
			continue
		}
		p, d := c.peaks[pool.Name], c.ownerDemand(pool)
		sample := event.DemandSampled{
			Pool:            pool.Name,
			Capacity:        pool.Capacity,
			Level:           d.total,
			Peak:            p.total,
			LongestSpotWait: c.longestSpotWait(pool),
		}
		for org, highest := range p.byOrganization {
			if highest > 0 {
				sample.Organizations = append(sample.Organizations,
					event.OrganizationDemand{Organization: work.BudgetID(org), Level: d.byOrganization[org], Peak: highest})
			}
		}
		c.emit(sample)
		c.guard(pool)
		p.total = d.total
		copy(p.byOrganization, d.byOrganization)
	}
}

func (c *Core) longestSpotWait(pool *cluster.Pool) (longest time.Duration) {
	for _, q := range c.state.Queues() {
		if head := q.Head(); q.Class == work.Spot && head.Pool == pool && c.state.Short(head) == nil {
			longest = max(longest, c.now.Sub(head.WaitingSince))
		}
	}
	return longest
}
