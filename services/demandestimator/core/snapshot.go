package core

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery"
)

// A Snapshot holds the facts from which the state is rebuilt. It shares memory with the state.
// The outlook is not among the facts, since it is learnt from the ledger again.
type Snapshot struct {
	Config   config.Config // zero before the first
	Revision uint64
	Due      time.Time
	Imported map[ledgerquery.PoolDay]Digest
}

// Snapshot returns the facts of the state.
func (c *Core) Snapshot() Snapshot {
	return Snapshot{Config: c.config, Revision: c.revision, Due: c.due, Imported: c.imported}
}

// Restore fills a new state from a snapshot.
func (c *Core) Restore(s Snapshot) {
	c.revision, c.due, c.imported = s.Revision, s.Due, s.Imported
	if s.Config.Policy != "" {
		c.configure(s.Config)
	}
}
