package core

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Snapshot holds the facts of the state. It shares memory with the state.
type Snapshot struct {
	Config   config.Config // zero before the first
	Revision uint64
	Due      time.Time
	Pools    map[work.Pool]*Pool
}

// Snapshot returns the facts of the state.
func (c *Core) Snapshot() Snapshot {
	return Snapshot{Config: c.config, Revision: c.revision, Due: c.due, Pools: c.pools}
}

// Restore fills a new state from a snapshot.
func (c *Core) Restore(s Snapshot) {
	c.config, c.revision, c.due, c.pools = s.Config, s.Revision, s.Due, s.Pools
}
