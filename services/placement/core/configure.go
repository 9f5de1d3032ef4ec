package core

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/config"
	"github.com/ebb-scheduler/ebb/services/internal/event"
	"github.com/ebb-scheduler/ebb/services/internal/refusal"
)

const maxReason = 1024

// Review returns what a config would change, or why it would be refused.
func (c *Core) Review(next config.Config) ([]string, error) {
	for _, b := range c.state.Config.Budgets {
		jobs := c.state.Budget(b.ID).Jobs
		if jobs > 0 && !slices.ContainsFunc(next.Budgets, func(kept config.Budget) bool { return kept.Path == b.Path }) {
			return nil, refusal.Unfit.Errorf(
				"budgets leaves out %s, which has %d unfinished jobs; keep it until they have ended, or cancel them", b.Path, jobs)
		}
	}
	return next.Changes(c.state.Config), nil
}

// Configure replaces the whole config, unless it is refused or changes nothing.
func (c *Core) Configure(now time.Time, next config.Config, actor, reason string) ([]string, error) {
	c.now = now
	if len(reason) > maxReason {
		return nil, refusal.Invalid.Errorf("reason has %d bytes, expected at most %d", len(reason), maxReason)
	}
	changes, err := c.Review(next)
	if len(changes) > 0 {
		c.adopt(next, actor, reason)
	}
	return changes, err
}

func (c *Core) adopt(next config.Config, actor, reason string) {
	next.Budgets = next.Budgets.Identify(c.state.Config.Budgets, c.state.LastBudget)
	c.emit(event.ConfigApplied{Revision: c.state.Revision + 1, Config: next, Actor: actor, Reason: reason})
}
