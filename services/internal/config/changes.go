package config

import (
	"fmt"
	"strconv"

	"github.com/ebb-scheduler/ebb/services/internal/unit"
)

// Changes describes how a config differs from the one before, a line for each setting.
func (c Config) Changes(before Config) []string {
	old := map[string]string{}
	for _, s := range before.settings() {
		old[s.name] = s.value
	}
	var changes []string
	for _, s := range c.settings() {
		switch was, existed := old[s.name]; {
		case !existed:
			changes = append(changes, fmt.Sprintf("add %s: %s", s.name, s.value))
		case was != s.value:
			changes = append(changes, fmt.Sprintf("change %s: %s (was %s)", s.name, s.value, was))
		}
		delete(old, s.name)
	}
	for _, s := range before.settings() {
		if _, gone := old[s.name]; gone {
			changes = append(changes, "remove "+s.name)
		}
	}
	return changes
}

type setting struct{ name, value string }

func (c Config) settings() []setting {
	currency := c.Prices.Currency
	if c.Prices.Sample {
		currency += " at sample prices"
	}
	all := []setting{
		{"policy", string(c.Policy)},
		{"without", c.Without.String()},
		{"fair_share.window", unit.FormatDuration(c.FairShare.Window)},
		{"debug.max_gpus", c.Debug.MaxGPUs.String()},
		{"debug.max_runtime", unit.FormatDuration(c.Debug.MaxRuntime)},
		{"debug.allowance", unit.FormatDuration(c.Debug.Allowance)},
		{"debug.lane", c.Debug.Lane.String()},
		{"debug.lane_min_pool", c.Debug.LaneMinPool.String()},
		{"jobs.notice", unit.FormatDuration(c.Jobs.Notice)},
		{"jobs.max_notice", unit.FormatDuration(c.Jobs.MaxNotice)},
		{"jobs.max_protection", unit.FormatDuration(c.Jobs.MaxProtection)},
		{"jobs.launch_timeout", unit.FormatDuration(c.Jobs.LaunchTimeout)},
		{"jobs.launch_backoff", unit.FormatDuration(c.Jobs.LaunchBackoff)},
		{"jobs.launch_tries", strconv.Itoa(c.Jobs.LaunchTries)},
		{"jobs.checkpoint_every", unit.FormatDuration(c.Jobs.CheckpointEvery)},
		{"jobs.restart_cost", unit.FormatDuration(c.Jobs.RestartCost)},
		{"nodes.lease", unit.FormatDuration(c.Nodes.Lease)},
		{"spot.guarantees", c.Spot.Offer()},
		{"spot.confidence", fmt.Sprint(c.Spot.Confidence)},
		{"spot.refresh_every", unit.FormatDuration(c.Spot.RefreshEvery)},
		{"spot.static_share", fmt.Sprint(c.Spot.StaticShare)},
		{"spot.gfs_variance", string(c.Spot.GFSVariance)},
		{"calendar.time_zone", c.Calendar.TimeZone},
		{"calendar.weekend", fmt.Sprint(c.Calendar.Weekend)},
		{"calendar.holidays", fmt.Sprint(c.Calendar.Holidays)},
		{"prices.currency", currency},
	}
	for _, b := range c.Budgets {
		all = append(all, setting{"budget " + b.Path, fmt.Sprintf("share %s, hp_limit %s", b.Share, FormatLimit(b.HPLimit))})
	}
	for _, r := range c.Prices.Rates {
		all = append(all, setting{"rate for " + r.Scope(), r.PerGPUHour.String() + " per GPU-hour"})
	}
	return all
}
