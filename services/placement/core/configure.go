package core

import (
	"fmt"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
)

const (
	maxReason = 1024
	// The event has the whole config, so its list of changes need only be enough to read.
	maxLoggedChanges = 100
	maxWarnings      = 20
)

// A Proposal is a config that someone wants in force.
type Proposal struct {
	Config        config.Config
	Actor, Reason string
	// Admin is whether the actor may change anything. Others may change what they manage.
	Admin bool
	// IfRevision must be in force, unless it is 0.
	IfRevision uint64
	DryRun     bool
	// Prune allows it to remove budgets and prices.
	Prune bool
}

// A Review is what a proposal changes, and what in it may be a slip.
type Review struct {
	config.Diff
	Warnings []string
}

// Configure is Propose for an admin who means whatever it removes.
func (c *Core) Configure(now time.Time, next config.Config, actor, reason string) (Review, error) {
	return c.Propose(now, Proposal{Config: next, Actor: actor, Reason: reason, Admin: true, Prune: true})
}

// Propose replaces the whole config, unless it is refused, is a dry run or changes nothing.
func (c *Core) Propose(now time.Time, p Proposal) (Review, error) {
	c.now = now
	diff, err := c.check(p)
	if err != nil {
		return Review{}, err
	}
	review := Review{Diff: diff, Warnings: c.warnings(p.Config)}
	if pruned := diff.Pruned(now); len(pruned) > 0 && !p.Prune {
		if !p.DryRun {
			return Review{}, refusal.Unfit.Errorf("%s", needsPrune(pruned))
		}
		review.Warnings = append(review.Warnings, needsPrune(pruned))
	}
	if len(diff.Changes) > 0 && !p.DryRun {
		c.emit(event.ConfigApplied{
			Revision: c.state.Revision + 1, Config: diff.After, Actor: p.Actor, Reason: p.Reason, Changes: diff.Describe(maxLoggedChanges),
		})
	}
	return review, nil
}

func needsPrune(pruned []string) string {
	listed := strings.Join(pruned[:min(len(pruned), maxLoggedChanges)], ", ")
	if rest := len(pruned) - maxLoggedChanges; rest > 0 {
		listed += fmt.Sprintf(" and %d more", rest)
	}
	return "the file replaces the whole config, and would remove " + listed +
		". To change only a part, edit what ebb config prints. To remove these, run ebb apply with --prune"
}

func (c *Core) check(p Proposal) (config.Diff, error) {
	switch {
	case len(p.Reason) > maxReason:
		return config.Diff{}, refusal.Invalid.Errorf("reason has %d bytes, expected at most %d", len(p.Reason), maxReason)
	case p.IfRevision != 0 && p.IfRevision != c.state.Revision:
		return config.Diff{}, refusal.Stale.Errorf(
			"revision %d is in force, not %d; make your change again in what ebb config prints now", c.state.Revision, p.IfRevision)
	}
	diff, err := c.state.Config.DiffTo(p.Config, c.state.BudgetHistory())
	if err == nil && !p.Admin {
		err = diff.CheckManager(p.Actor)
	}
	if err != nil {
		return config.Diff{}, err
	}
	for _, b := range diff.Removed() {
		if jobs := c.state.Budget(b.ID).Jobs; jobs > 0 {
			return config.Diff{}, refusal.Unfit.Errorf(
				"budgets leaves out %s, which has %d unfinished jobs; keep it until they have ended, or cancel them", b.Path, jobs)
		}
	}
	return diff, nil
}

func (c *Core) warnings(next config.Config) (warnings []string) {
	for _, name := range next.Budgets.Pools() {
		if c.state.Pool(name) == nil && len(c.state.Nodes()) > 0 {
			warnings = append(warnings, fmt.Sprintf("pool_shares names %s, which is not the GPU model of any node", name))
		}
	}
	warnings = append(warnings, c.state.Config.Budgets.IdleRenames(next.Budgets)...)
	warnings = append(warnings, next.Warnings()...)
	return warnings[:min(len(warnings), maxWarnings)]
}

// adopt puts a config in force unchecked, as for a cluster that has none.
func (c *Core) adopt(first config.Config, actor, reason string) {
	first.Budgets = first.Budgets.Identify(c.state.Config.Budgets, c.state.LastBudget)
	c.emit(event.ConfigApplied{Revision: c.state.Revision + 1, Config: first, Actor: actor, Reason: reason})
}
