package view

import (
	"strings"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// totalShares adds up the rows of budgets for each pool, and then for all pools together if there are several.
func totalShares(rows []*ebbv1.ShareRow) (totals []*ebbv1.ShareTotal) {
	type key struct{ pool, budget string }
	index := map[key]*ebbv1.ShareTotal{}
	add := func(k key, row *ebbv1.ShareRow) {
		if index[k] == nil {
			index[k] = &ebbv1.ShareTotal{Pool: k.pool, Budget: k.budget}
			totals = append(totals, index[k])
		}
		index[k].OwedGpuHours += row.GetOwedGpuHours()
		index[k].DeliveredGpuHours += row.GetDeliveredGpuHours()
		index[k].ShortfallGpuHours += max(0, row.GetOwedGpuHours()-row.GetDeliveredGpuHours())
	}
	addAll := func(poolOf func(*ebbv1.ShareRow) string) {
		for _, row := range rows {
			if row.GetUser() != "" {
				continue
			}
			if !strings.Contains(row.GetBudget(), "/") {
				add(key{pool: poolOf(row)}, row)
			}
			add(key{poolOf(row), row.GetBudget()}, row)
		}
	}
	addAll((*ebbv1.ShareRow).GetPool)
	if len(rows) > 0 && rows[0].GetPool() != rows[len(rows)-1].GetPool() {
		addAll(func(*ebbv1.ShareRow) string { return "" })
	}
	for _, t := range totals {
		switch owed := t.GetOwedGpuHours(); {
		case owed == 0:
		case t.GetShortfallGpuHours() > 0 || t.GetBudget() == "":
			t.DeliveredFraction = new(1 - t.GetShortfallGpuHours()/owed)
		default:
			t.DeliveredFraction = new(t.GetDeliveredGpuHours() / owed)
		}
	}
	return totals
}
