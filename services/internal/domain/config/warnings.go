package config

import (
	"fmt"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// Warnings describes what is allowed, but is more often a slip than meant.
func (c *Config) Warnings() (warnings []string) {
	if lane := c.Debug.Lane.For(unit.Day); c.Uses(Debug) && unit.GPU.For(c.Debug.Allowance) < lane {
		warnings = append(warnings, fmt.Sprintf(
			"debug.allowance is %gh, less than the %gh that the debug.lane holds in a day; a job that overstays in the lane is displaced "+
				"only by another debug job, so it can use up its organization's allowance and then stay",
			c.Debug.Allowance.Hours(), lane.Hours()))
	}
	if i := slices.IndexFunc(c.Budgets, func(b Budget) bool {
		return b.SpendingLimit != NoSpendingLimit
	}); i >= 0 && c.Prices.Sample {
		warnings = append(warnings, fmt.Sprintf(
			"budget %s has a spending_limit, but the prices are samples; they count against it and will hold jobs back, so set prices of your own", c.Budgets[i].Path))
	}
	return slices.Concat(warnings, c.slurmWarnings(), c.groupWarnings())
}
