package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Setting is a key of cluster.yaml with its value in YAML. Printing a config and comparing two
// both go by the lists here, so that neither can miss what the other has.
type Setting struct{ Name, Value string }

// Settings lists all but the budgets and the prices. Those of a section are adjacent.
func (c Config) Settings() []Setting {
	return slices.Concat([]Setting{
		{"policy", string(c.Policy)},
		{"without", c.Without.String()},
		{"fair_share.window", unit.FormatDuration(c.FairShare.Window)},
		{"fair_share.model_weights", c.FairShare.ModelWeights.String()},
		{"debug.max_gpus", c.Debug.MaxGPUs.String()},
		{"debug.max_runtime", unit.FormatDuration(c.Debug.MaxRuntime)},
		{"debug.gpus_at_once", c.Debug.AtOnce.String()},
		{"debug.min_allowance", unit.FormatDuration(c.Debug.MinAllowance)},
		{"debug.allowance", unit.FormatDuration(c.Debug.Allowance)},
		{"debug.lane", c.Debug.Lane.String()},
		{"debug.lane_min_pool", c.Debug.LaneMinPool.String()},
		{"jobs.notice", unit.FormatDuration(c.Jobs.Notice)},
		{"jobs.max_notice", unit.FormatDuration(c.Jobs.MaxNotice)},
		{"jobs.max_spot_notice", unit.FormatDuration(c.Jobs.MaxSpotNotice)},
		{"jobs.max_unallocated_notice", unit.FormatDuration(c.Jobs.MaxUnallocatedNotice)},
		{"jobs.max_protection", unit.FormatDuration(c.Jobs.MaxProtection)},
		{"jobs.max_idle", unit.FormatDuration(c.Jobs.MaxIdle)},
		{"jobs.hp_breaks_min_runtime", strconv.FormatBool(c.Jobs.HPBreaksMinRuntime)},
		{"jobs.launch_timeout", unit.FormatDuration(c.Jobs.LaunchTimeout)},
		{"jobs.launch_backoff", unit.FormatDuration(c.Jobs.LaunchBackoff)},
		{"jobs.launch_tries", strconv.Itoa(c.Jobs.LaunchTries)},
		{"jobs.requeue_window", unit.FormatDuration(c.Jobs.RequeueWindow)},
		{"jobs.checkpoint_every", unit.FormatDuration(c.Jobs.CheckpointEvery)},
		{"jobs.restart_cost", unit.FormatDuration(c.Jobs.RestartCost)},
		{"jobs.ageing", unit.FormatDuration(c.Jobs.Ageing)},
		{"jobs.max_lost_share", fmt.Sprint(c.Jobs.MaxLostShare)},
		{
			"jobs.image_prefixes",
			flowList(c.Jobs.ImagePrefixes, func(p work.ImagePrefix) string { return strconv.Quote(string(p)) }),
		},
		{"nodes.lease", unit.FormatDuration(c.Nodes.Lease)},
		{"nodes.maintenance_lease", unit.FormatDuration(c.Nodes.MaintenanceLease)},
		{"nodes.quick_failure", unit.FormatDuration(c.Nodes.QuickFailure)},
		{"spot.guarantees", flowList(c.Spot.Guarantees, unit.FormatDuration)},
		{"spot.confidence", fmt.Sprint(c.Spot.Confidence)},
		{"spot.patience", unit.FormatDuration(c.Spot.Patience)},
		{"spot.refresh_every", unit.FormatDuration(c.Spot.RefreshEvery)},
		{"spot.static_share", fmt.Sprint(c.Spot.StaticShare)},
		{"spot.gfs_variance", string(c.Spot.GFSVariance)},
		{"api.requests_per_second", c.API.RequestsPerSecond.String()},
		{"api.admin_requests_per_second", c.API.AdminRequestsPerSecond.String()},
		{"api.burst", strconv.Itoa(c.API.Burst)},
		{"invoices.issuer", Quote(c.Invoices.Issuer)},
		{"calendar.time_zone", Quote(c.Calendar.TimeZone)},
		{"calendar.weekend", flowList(c.Calendar.Weekend, time.Weekday.String)},
		{"calendar.holidays", "[" + join(c.Calendar.Holidays) + "]"},
	}, c.SignOn.settings(), c.Notifications.settings())
}

const membersKey, managersKey = "members", "managers"

// Settings lists all but the budget's name and its children, always in the same order.
func (b *Budget) Settings() []Setting {
	classes := "all"
	if len(b.Classes) > 0 {
		classes = flowList(b.Classes, work.Class.String)
	}
	return []Setting{
		{"share", b.Share.String()},
		{
			"pool_shares",
			"{" +
				joinEach(b.PoolShares, func(s PoolShare) string {
					return Quote(string(s.Pool)) + ": " + s.Share.String()
				}) + "}",
		},
		{"hp_limit", FormatLimit(b.HPLimit)},
		{"gpu_limit", FormatLimit(b.GPULimit)},
		{"user_hp_limit", FormatLimit(b.PerUser.HP)},
		{"user_gpu_limit", FormatLimit(b.PerUser.GPUs)},
		{"classes", classes},
		{"max_time", formatMaxTime(b.MaxTime)},
		{"max_queued", formatMaxQueued(b.MaxQueued)},
		{"user_max_queued", formatMaxQueued(b.PerUser.MaxQueued)},
		{"spending_limit", formatSpendingLimit(b.SpendingLimit)},
		{membersKey, flowList(b.Members, Quote)},
		{managersKey, flowList(b.Managers, Quote)},
	}
}

var plainSettings = new(PlainBudget()).Settings()

// Stated lists the budget's share, and those of its settings that are not the default.
func (b *Budget) Stated() (stated []Setting) {
	for i, s := range b.Settings() {
		if i == 0 || s != plainSettings[i] {
			stated = append(stated, s)
		}
	}
	return stated
}

var (
	plainText = lazy.Regexp(`^\pL[\pL\pN._/@+-]*$`)
	yamlWord  = lazy.Regexp(`^(?i:null|true|false|yes|no|on|off|y|n)$`)
)

// Quote writes text so that any YAML reader takes it for that text. Go's escapes are YAML's too.
func Quote(text string) string {
	if plainText().MatchString(text) && !yamlWord().MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}

func flowList[T any](items []T, format func(T) string) string {
	return "[" + joinEach(items, format) + "]"
}

func joinEach[T any](items []T, format func(T) string) string {
	text := make([]string, len(items))
	for i, item := range items {
		text[i] = format(item)
	}
	return strings.Join(text, ", ")
}
