package show

import (
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
)

// Shares writes the budget tree of each pool, and then the month's spending if there is any to show.
func Shares(w io.Writer, shares *ebbv1.Shares) error {
	rows := [][]string{
		{
			"POOL", "BUDGET", "SHARE", "OF POOL", "OWED", "DELIVERED", "PROMISED", "UNALLOCATED", "STANDING",
			"DEBUG LEFT",
		},
	}
	for _, r := range shares.GetRows() {
		name, share, standing := path.Base(r.GetBudget()), number(r.GetShare()), "unused"
		if r.GetUser() != "" {
			name, share = "  @"+r.GetUser(), ""
		}
		if r.Standing != nil {
			standing = hundredths(r.GetStanding())
		}
		rows = append(rows, []string{
			r.GetPool(), strings.Repeat("  ", strings.Count(r.GetBudget(), "/")) + name, share,
			percent(r.GetFraction()),
			gpuHours(r.OwedGpuHours), gpuHours(&r.DeliveredGpuHours), gpuHours(&r.PromisedGpuHours),
			gpuHours(&r.UnallocatedGpuHours),
			standing, gpuHours(r.DebugGpuHoursLeft),
		})
	}
	if err := fitted(w, rows, give{omit: []string{"DEBUG LEFT", "UNALLOCATED", "PROMISED", "SHARE"}}); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w,
		"\nUsage is in GPU-hours, over the last %s. STANDING is a budget's share divided by its recent usage.\nAmong "+
			"budgets with the same parent, the highest standing goes first. Below 1, a budget is over its share.\n",
		duration(shares.GetWindow()))
	if totals := shares.GetTotals(); err == nil && len(totals) > 0 {
		if all := ClusterTotal(shares, totals[len(totals)-1].GetPool()); all.DeliveredFraction != nil {
			_, err = fmt.Fprintf(w, "%s of the GPU time owed was delivered.\n", percent(all.GetDeliveredFraction()))
		}
	}
	if weights := shares.GetPoolWeights(); err == nil && len(weights) > 0 {
		_, err = fmt.Fprintf(w, "Standings count these pools together, with these weights: %s.\n",
			strings.Join(codec.Each(slices.Sorted(maps.Keys(weights)), func(pool string) string {
				return Text(pool) + " " + number(weights[pool])
			}), ", "))
	}
	if err != nil || len(shares.GetSpending().GetBudgets()) == 0 {
		return err
	}
	return spending(w, shares.GetSpending())
}

// ClusterTotal returns the total of all organizations in a pool, or in all pools if its name is empty.
func ClusterTotal(shares *ebbv1.Shares, pool string) *ebbv1.ShareTotal {
	for _, total := range shares.GetTotals() {
		if total.GetPool() == pool && total.GetBudget() == "" {
			return total
		}
	}
	return &ebbv1.ShareTotal{}
}

func spending(w io.Writer, s *ebbv1.Spending) error {
	amount := func(micros int64) string { return money.Micros(micros).Rounded(s.GetCurrency()) }
	rows := [][]string{{"BUDGET", "SPENT", "PROMISED", "LIMIT", "LEFT"}}
	for _, b := range s.GetBudgets() {
		var limit, left string
		if b.LimitMicros != nil {
			limit, left = amount(b.GetLimitMicros()), amount(max(0,
				b.GetLimitMicros()-b.GetSpentMicros()-b.GetPromisedMicros()))
		}
		rows = append(rows, []string{
			b.GetBudget(), amount(b.GetSpentMicros()), amount(b.GetPromisedMicros()), limit, left,
		})
	}
	if _, err := fmt.Fprintln(w); err != nil {
		return err
	}
	if err := Table(w, rows); err != nil {
		return err
	}
	currency := s.GetCurrency()
	if s.GetSamplePrices() {
		currency += " at sample prices"
	}
	_, err := fmt.Fprintf(w, "\nAmounts are in %s, for %s, in all pools together.\n", currency, s.GetMonth())
	if err == nil && s.GetRestartTime() != nil {
		_, err = fmt.Fprintf(w, "The currency or the sample prices changed at %s. For earlier attempts, see ebb usage.\n",
			clock(s.GetRestartTime()))
	}
	return err
}

func gpuHours(hours *float64) string {
	if hours == nil {
		return ""
	}
	return hundredths(*hours)
}
