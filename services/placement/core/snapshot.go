package core

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/intake/requests"
	"github.com/ebb-scheduler/ebb/services/placement/internal/scheduler/planner"
	"github.com/ebb-scheduler/ebb/services/placement/internal/scheduler/thrash"
)

// A Snapshot is the facts that placement has learned from the log.
type Snapshot struct {
	Cluster   cluster.Snapshot
	Requests  []requests.Request
	SampledAt time.Time
	Planner   planner.Snapshot
	Gauges    map[work.Pool]*thrash.Gauge
}

// Snapshot returns the core's facts, which share its memory.
func (c *Core) Snapshot() Snapshot {
	return Snapshot{
		Cluster: c.State().Snapshot(), Requests: c.intake.Requests(), SampledAt: c.demand.SampledAt,
		Planner: c.planner.Snapshot(), Gauges: c.thrash.Gauges,
	}
}

// Restore makes a new core the one that a snapshot was taken of.
func (c *Core) Restore(saved Snapshot) error {
	s := c.State()
	if err := s.Restore(saved.Cluster); err != nil {
		return err
	}
	if s.Revision > 0 { // the parts load the policy, and will look at every job and node
		c.tellParts(s.ConfiguredAt, event.ConfigApplied{Revision: s.Revision, Config: s.Config})
	}
	c.intake.Restore(saved.Requests)
	c.demand.SampledAt, c.thrash.Gauges = saved.SampledAt, saved.Gauges
	c.planner.Restore(saved.Planner)
	c.deadlines.Rebuild()
	return nil
}
