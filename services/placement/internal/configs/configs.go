// Package configs checks a proposed cluster.yaml against the state of the cluster, and applies it.
package configs

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/commit"
)

// Configs is the part of placement that takes new configs.
type Configs struct{ *commit.Builder }

const (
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

// Propose replaces the whole config, unless it is refused, is a dry run or changes nothing.
func (c Configs) Propose(p Proposal) (Review, error) {
	diff, err := c.check(p)
	if err != nil {
		return Review{}, err
	}
	review := Review{Diff: diff, Warnings: c.warnings(p.Config)}
	if pruned := diff.Pruned(c.Now); len(pruned) > 0 && !p.Prune {
		if !p.DryRun {
			return Review{}, refusal.Unfit.Errorf("%s", needsPrune(pruned))
		}
		review.Warnings = append(review.Warnings, needsPrune(pruned))
	}
	if len(diff.Changes) > 0 && !p.DryRun {
		before, after := diff.Before.Prices, diff.After.Prices
		c.Emit(event.ConfigApplied{
			Revision: c.State.Revision + 1, Config: diff.After, Actor: p.Actor, Reason: p.Reason,
			Changes:          diff.Describe(maxLoggedChanges),
			RestartsSpending: before.Currency != after.Currency || before.Sample != after.Sample,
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

func (c Configs) check(p Proposal) (config.Diff, error) {
	if err := commit.CheckReason(p.Reason); err != nil {
		return config.Diff{}, err
	}
	if p.IfRevision != 0 && p.IfRevision != c.State.Revision {
		return config.Diff{}, refusal.Stale.Errorf(
			"revision %d is in force, not %d; make your change again in what ebb config prints now", c.State.Revision,
			p.IfRevision)
	}
	diff, err := c.State.Config.DiffTo(p.Config, c.State.Budgets.History())
	if err == nil && !p.Admin {
		err = diff.CheckManager(c.State.Directory.Person(p.Actor))
	}
	if err != nil {
		return config.Diff{}, err
	}
	for _, b := range diff.Removed() {
		if jobs := c.State.Budgets.ByID(b.ID).Jobs; jobs > 0 {
			return config.Diff{}, refusal.Unfit.Errorf(
				"budgets leaves out %s, which has %d unfinished jobs; keep it until they have ended, or cancel them",
				b.Path, jobs)
		}
	}
	return diff, c.checkReservations(diff)
}

func (c Configs) checkReservations(diff config.Diff) error {
	removed := diff.Removed()
	for _, r := range c.State.Reservations.All() {
		if i := slices.IndexFunc(removed, func(b config.Budget) bool { return b.ID == r.Budget }); i >= 0 {
			return refusal.Unfit.Errorf("budgets leaves out %s, which has reservation %s; delete that first",
				removed[i].Path, r.Name)
		}
		if policy := diff.After.Policy; !policy.KeepsReservations() {
			return refusal.Unfit.Errorf("policy %s cannot make way for reservation %s; delete that first", policy, r.Name)
		}
	}
	return nil
}

func (c Configs) warnings(next config.Config) (warnings []string) {
	for _, name := range next.Budgets.Pools() {
		if c.State.Pool(name) == nil && len(c.State.Nodes()) > 0 {
			warnings = append(warnings,
				fmt.Sprintf("pool_shares names %s, which is not the GPU model of any node", name))
		}
	}
	for _, w := range next.FairShare.ModelWeights {
		if len(c.State.Nodes()) > 0 && !slices.ContainsFunc(c.State.OfferedPools(), work.Models(w.Model).Accepts) {
			warnings = append(warnings,
				fmt.Sprintf("fair_share.model_weights names %s, which is not the GPU model of any node", w.Model))
		}
	}
	warnings = append(warnings, c.State.Config.Budgets.IdleRenames(next.Budgets)...)
	warnings = append(warnings, next.Warnings()...)
	return warnings[:min(len(warnings), maxWarnings)]
}

// Adopt puts a config in force unchecked, as for a cluster that has none.
func (c Configs) Adopt(first config.Config, actor, reason string) {
	first.Budgets = first.Budgets.Identify(c.State.Config.Budgets, c.State.Budgets.History().Highest)
	c.Emit(event.ConfigApplied{Revision: c.State.Revision + 1, Config: first, Actor: actor, Reason: reason})
}
