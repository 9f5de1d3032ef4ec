package config

import (
	"math"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A ShareEffect is how a diff changes the part that a budget is owed while every budget is busy.
type ShareEffect struct {
	Budget        string
	Pool          work.Pool // empty for the cluster
	Before, After float64
}

// ShareEffects returns the first so many effects, and how many more there are. Those on the cluster
// come first, and then those on each pool where pool_shares make it differ.
func (d Diff) ShareEffects(most int) (effects []ShareEffect, omitted int) {
	const cluster work.Pool = ""
	budgets := slices.Concat(d.After.Budgets, d.Removed())
	usualBefore, usualAfter := d.Before.Budgets.fractions(cluster), d.After.Budgets.fractions(cluster)
	for _, pool := range append([]work.Pool{cluster}, slices.Concat(d.Before.Budgets, d.After.Budgets).Pools()...) {
		before, after := d.Before.Budgets.fractions(pool), d.After.Budgets.fractions(pool)
		for _, b := range budgets {
			switch e := (ShareEffect{b.Path, pool, before[b.ID], after[b.ID]}); {
			case alike(e.Before, e.After):
			case pool != cluster && alike(e.Before, usualBefore[b.ID]) && alike(e.After, usualAfter[b.ID]):
			case len(effects) < most:
				effects = append(effects, e)
			default:
				omitted++
			}
		}
	}
	return effects, omitted
}

// fractions returns each budget's part of a pool.
func (tree Budgets) fractions(pool work.Pool) map[work.BudgetID]float64 {
	shares := map[work.BudgetID]Share{} // of each budget's children
	for i := range tree {
		shares[tree[i].Parent] += tree[i].ShareIn(pool)
	}
	fractions := make(map[work.BudgetID]float64, len(tree)+1)
	fractions[0] = 1
	for _, b := range tree {
		fractions[b.ID] = fractions[b.Parent] * float64(b.ShareIn(pool)) / float64(max(1, shares[b.Parent]))
	}
	return fractions
}

// alike overlooks the rounding of one fraction that was reached in two ways.
func alike(x, y float64) bool { return math.Abs(x-y) <= 1e-12*max(x, y) }
