package core

import (
	"maps"
	"slices"

	"github.com/ebb-scheduler/ebb/services/delivery/core/notifier"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Snapshot holds the facts from which the state is rebuilt. It shares memory with the state.
type Snapshot struct {
	Destinations  []*Destination // by name
	Revision      uint64
	HadStripe     bool
	Paths         map[work.BudgetID]string
	Organizations []work.BudgetID // of the config in force, sorted
	Notifier      notifier.Snapshot
}

// Snapshot returns the facts of the state.
func (c *Core) Snapshot() Snapshot {
	return Snapshot{
		Destinations: c.Destinations(), Revision: c.revision, HadStripe: c.hadStripe, Paths: c.paths,
		Organizations: slices.Sorted(maps.Values(c.current)), Notifier: c.Notifier.Snapshot(),
	}
}

// Restore fills a new state from a snapshot.
func (c *Core) Restore(s Snapshot) {
	c.revision, c.hadStripe, c.current = s.Revision, s.HadStripe, map[string]work.BudgetID{}
	maps.Copy(c.paths, s.Paths)
	for _, id := range s.Organizations {
		c.current[c.paths[id]] = id
	}
	for _, d := range s.Destinations {
		c.destinations[d.Name] = d
	}
	c.Notifier.Restore(s.Notifier)
	c.Notifier.Enabled = c.sendsEmail()
}
