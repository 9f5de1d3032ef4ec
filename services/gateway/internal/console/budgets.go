package console

import (
	"path"
	"slices"
	"strings"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

const (
	maxBudgetRows = 2000
	// deepestIndent is the last that the style sheet has.
	deepestIndent = 5
	allPools      = "All pools"
)

type budgetsPage struct {
	*ebbv1.Shares
	Pools             []choice
	OnePool, AnyLimit bool
	Budgets           []*budgetRow
	Omitted           int
	Cluster           *ebbv1.ShareTotal
	Furthest          *budgetRow // the organization that lacks most, if any lacks much
	Scale             float64    // the GPU-hours of a whole bar
}

type budgetRow struct {
	*ebbv1.ShareTotal
	Name     string
	Depth    int
	Share    *ebbv1.ShareRow       // nil for all pools together
	Spending *ebbv1.BudgetSpending // nil if there is none, or it is hidden
}

// AtLimit reports whether it has spent all that its limit allows.
func (b *budgetRow) AtLimit() bool {
	return b.Spending != nil && b.Spending.LimitMicros != nil && b.Spending.GetSpentMicros() >= b.Spending.GetLimitMicros()
}

// Short reports whether it lacks a tenth or more, and at least an hour.
func (b *budgetRow) Short() bool { return b.ShortfallGpuHours >= max(1, b.OwedGpuHours/10) }

// Along returns where some GPU-hours lie on a bar, in percent.
func (p *budgetsPage) Along(hours float64) string { return number(100*hours/max(p.Scale, 1e-9)) + "%" }

func (v *visit) budgets() (page, error) {
	shares, err := v.API.GetShares(v.ctx, &ebbv1.GetSharesRequest{})
	if err != nil {
		return page{}, err
	}
	var pools []string
	for _, row := range shares.GetRows() {
		pools = append(pools, row.GetPool())
	}
	pools = slices.Compact(pools)
	if len(pools) > 1 {
		pools = slices.Insert(pools, 0, allPools)
	}
	pool, links, err := choose(v, "pool", pools, itself)
	if err != nil {
		return page{}, err
	}
	if pool == allPools {
		pool = ""
	}
	p := &budgetsPage{Shares: shares, Pools: links, OnePool: pool != "", Cluster: show.ClusterTotal(shares, pool)}
	p.AnyLimit = slices.ContainsFunc(shares.GetSpending().GetBudgets(), func(s *ebbv1.BudgetSpending) bool {
		return s.LimitMicros != nil
	})
	for _, b := range budgetRows(shares, pool) {
		if b.Depth == 0 && b.Short() && (p.Furthest == nil || b.ShortfallGpuHours > p.Furthest.ShortfallGpuHours) {
			p.Furthest = b
		}
		switch {
		case !matches(b.Budget, v.Given("find")):
		case len(p.Budgets) == maxBudgetRows:
			p.Omitted++
		default:
			p.Budgets, p.Scale = append(p.Budgets, b), max(p.Scale, b.OwedGpuHours, b.DeliveredGpuHours)
		}
	}
	return page{template: "budgets", Title: "Budgets", Data: p}, nil
}

// budgetRows returns a row for each budget, in the order of the tree. The empty pool stands for all.
func budgetRows(shares *ebbv1.Shares, pool string) (rows []*budgetRow) {
	byPath := map[string]*budgetRow{}
	for _, total := range shares.GetTotals() {
		if name := total.GetBudget(); total.GetPool() == pool && name != "" {
			byPath[name] = &budgetRow{
				ShareTotal: total, Name: path.Base(name), Depth: min(deepestIndent, strings.Count(name, "/")),
			}
			rows = append(rows, byPath[name])
		}
	}
	for _, share := range shares.GetRows() {
		if share.GetPool() == pool {
			byPath[share.GetBudget()].Share = share
		}
	}
	for _, spending := range shares.GetSpending().GetBudgets() {
		if b := byPath[spending.GetBudget()]; b != nil {
			b.Spending = spending
		}
	}
	return rows
}
