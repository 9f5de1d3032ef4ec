// Package clusterfile reads and writes cluster.yaml. Package config has its values and their defaults.
package clusterfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/imagename"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/input/yamlwalk"
)

// Limits on a cluster.yaml.
const (
	maxGuarantees    = 8
	maxImagePrefixes = 64
	maxRates         = 1000
	// roomForHeading is for the revision that ebb config prints above a document.
	roomForHeading = 64
)

// Parse reads a cluster.yaml over the defaults. Its error names the line of every problem.
// If policies are given, the document must name one of them or none.
func Parse(document []byte, policies ...config.Policy) (config.Config, error) {
	if len(document) > config.MaxDocumentSize {
		return config.Config{}, fmt.Errorf("the document has %d bytes, expected at most %d", len(document), config.MaxDocumentSize)
	}
	c, err := amend(config.Default(), document, policies)
	if err != nil {
		return config.Config{}, err
	}
	// Whatever is in force must be fit to print, edit and apply again.
	if size := len(Format(c)) + roomForHeading; size > config.MaxDocumentSize {
		return config.Config{}, fmt.Errorf(
			"the document has %d bytes when it is written out in full, expected at most %d", size, config.MaxDocumentSize)
	}
	return c, nil
}

// With returns a config with one setting changed. The setting is a path in cluster.yaml, such as
// spot.confidence, and the value is in YAML.
func With(c config.Config, setting, value string) (config.Config, error) {
	for _, key := range slices.Backward(strings.Split(setting, ".")) {
		value = fmt.Sprintf("{%q: %s}", key, value)
	}
	c, err := amend(c, []byte(value), nil)
	if err != nil {
		return c, errors.New(strings.ReplaceAll(err.Error(), "line 1: ", ""))
	}
	return c, nil
}

func amend(c config.Config, document []byte, policies config.Policies) (config.Config, error) {
	err := yamlwalk.Walk(document, func(root yamlwalk.Value) {
		var prices func()
		root.Mapping(yamlwalk.Keys{
			"budgets":        section(&c.Budgets, readBudgets),
			"users":          section(&c.Users, readUsers),
			"fair_share":     section(&c.FairShare, readFairShare),
			"debug":          section(&c.Debug, readDebug),
			"policy":         yamlwalk.Into(&c.Policy, policies.Parse),
			"without":        func(list yamlwalk.Value) { c.Without = readSet(list, config.ParsePart) },
			"jobs":           section(&c.Jobs, readJobs),
			"nodes":          section(&c.Nodes, readNodes),
			"spot":           section(&c.Spot, readSpot),
			"api":            section(&c.API, readAPI),
			"invoices":       section(&c.Invoices, readInvoices),
			"calendar":       section(&c.Calendar, readCalendar),
			"slurm":          section(&c.Slurm, readSlurm),
			"sign_on":        section(&c.SignOn, readSignOn),
			"notifications":  section(&c.Notifications, readNotifications),
			"node_templates": section(&c.NodeTemplates, readTemplates),
			"prices":         func(v yamlwalk.Value) { prices = func() { readPrices(&c, v) } },
		})
		if prices != nil {
			prices() // last, since they refer to the guarantees and the time zone
		}
	})
	if err != nil {
		return c, err
	}
	return c, checkWeightedPools(c)
}

// checkWeightedPools refuses a budget that has a share of its own in one of the pools that are counted together.
func checkWeightedPools(c config.Config) error {
	for _, pool := range c.Budgets.Pools() {
		if _, together := c.FairShare.ModelWeights.Of(pool); together {
			return fmt.Errorf("pool_shares names %s, but fair_share.model_weights combines that pool with others "+
				"under a single share; remove the pool from one of the two settings", pool)
		}
	}
	return nil
}

// section returns a visitor that reads a value into one part of a config.
func section[T any](part *T, read func(*T, yamlwalk.Value)) func(yamlwalk.Value) {
	return func(v yamlwalk.Value) { read(part, v) }
}

// readSet reads a list in which order and repeats mean nothing.
func readSet[T cmp.Ordered](list yamlwalk.Value, parse func(string) (T, error)) (set []T) {
	list.List(func(v yamlwalk.Value) {
		var item T
		yamlwalk.Into(&item, parse)(v)
		set = append(set, item)
	})
	slices.Sort(set)
	return slices.Compact(set)
}

func readFairShare(r *config.FairShareRules, v yamlwalk.Value) {
	v.Mapping(yamlwalk.Keys{
		"window":        yamlwalk.Into(&r.Window, config.DurationBetween(time.Second, 90*unit.Day)),
		"model_weights": section(&r.ModelWeights, readModelWeights),
	})
}

func readModelWeights(weights *config.ModelWeights, v yamlwalk.Value) {
	*weights = nil
	v.Entries(func(model, weight yamlwalk.Value) {
		var w config.ModelWeight
		yamlwalk.Into(&w.Model, config.ParsePool)(model)
		yamlwalk.Into(&w.Weight, config.ParseWeight)(weight)
		*weights = append(*weights, w)
	})
	slices.SortFunc(*weights, func(a, b config.ModelWeight) int { return cmp.Compare(a.Model, b.Model) })
	if len(*weights) > maxPools {
		v.Problem("has %d models, expected at most %d", len(*weights), maxPools)
	}
}

func readDebug(r *config.DebugRules, v yamlwalk.Value) {
	v.Mapping(yamlwalk.Keys{
		"max_gpus":      yamlwalk.Into(&r.MaxGPUs, gpusBetween(0, 64)),
		"max_runtime":   yamlwalk.Into(&r.MaxRuntime, config.DurationBetween(0, unit.Day)),
		"gpus_at_once":  yamlwalk.Into(&r.AtOnce, gpusBetween(0, 1_000_000)),
		"min_allowance": yamlwalk.Into(&r.MinAllowance, config.DurationBetween(0, 365*unit.Day)),
		"allowance":     yamlwalk.Into(&r.Allowance, config.DurationBetween(0, 365*unit.Day)),
		"lane":          yamlwalk.Into(&r.Lane, gpusBetween(0, 1024)),
		"lane_min_pool": yamlwalk.Into(&r.LaneMinPool, gpusBetween(0, 1_000_000)),
	})
}

func readJobs(r *config.JobRules, v yamlwalk.Value) {
	const unset = -1
	notice := time.Duration(unset)
	v.Mapping(yamlwalk.Keys{
		"notice":           yamlwalk.Into(&notice, config.DurationBetween(0, unit.Day)),
		"max_notice":       yamlwalk.Into(&r.MaxNotice, config.DurationBetween(0, unit.Day)),
		"max_protection":   yamlwalk.Into(&r.MaxProtection, config.DurationBetween(time.Second, 365*unit.Day)),
		"launch_timeout":   yamlwalk.Into(&r.LaunchTimeout, config.DurationBetween(time.Second, unit.Day)),
		"launch_backoff":   yamlwalk.Into(&r.LaunchBackoff, config.DurationBetween(0, time.Hour)),
		"launch_tries":     yamlwalk.Into(&r.LaunchTries, parseTries),
		"requeue_window":   yamlwalk.Into(&r.RequeueWindow, config.DurationBetween(0, 365*unit.Day)),
		"checkpoint_every": yamlwalk.Into(&r.CheckpointEvery, config.DurationBetween(0, 365*unit.Day)),
		"ageing":           yamlwalk.Into(&r.Ageing, config.DurationBetween(0, 365*unit.Day)),
		"max_lost_share":   yamlwalk.Into(&r.MaxLostShare, fraction(0.01, 1)),
		"image_prefixes":   section(r, readImagePrefixes),
		"restart_cost":     yamlwalk.Into(&r.RestartCost, config.DurationBetween(0, unit.Day)),

		"max_spot_notice":        yamlwalk.Into(&r.MaxSpotNotice, config.DurationBetween(time.Second, unit.Day)),
		"max_unallocated_notice": yamlwalk.Into(&r.MaxUnallocatedNotice, config.DurationBetween(time.Second, unit.Day)),
		"max_idle":               yamlwalk.Into(&r.MaxIdle, config.DurationBetween(0, 365*unit.Day)),
		"hp_breaks_min_runtime":  yamlwalk.Into(&r.HPBreaksMinRuntime, parseSwitch),
	})
	switch {
	case notice == unset:
		r.Notice = min(r.Notice, r.MaxNotice)
	case notice > r.MaxNotice:
		v.Problem("has a notice of %s, expected at most its max_notice, %s",
			unit.FormatDuration(notice), unit.FormatDuration(r.MaxNotice))
	default:
		r.Notice = notice
	}
}

func readNodes(r *config.NodeRules, v yamlwalk.Value) {
	v.Mapping(yamlwalk.Keys{
		"lease":             yamlwalk.Into(&r.Lease, config.DurationBetween(time.Second, unit.Day)),
		"maintenance_lease": yamlwalk.Into(&r.MaintenanceLease, config.DurationBetween(time.Second, 30*unit.Day)),
		"quick_failure":     yamlwalk.Into(&r.QuickFailure, config.DurationBetween(0, 10*time.Minute)),
	})
}

func readImagePrefixes(r *config.JobRules, list yamlwalk.Value) {
	r.ImagePrefixes = readSet(list, imagename.ParsePrefix)
	if len(r.ImagePrefixes) > maxImagePrefixes {
		list.Problem("has %d prefixes, expected at most %d", len(r.ImagePrefixes), maxImagePrefixes)
	}
}

func readSpot(r *config.SpotRules, v yamlwalk.Value) {
	v.Mapping(yamlwalk.Keys{
		"guarantees":    section(r, readGuarantees),
		"confidence":    yamlwalk.Into(&r.Confidence, fraction(0.5, 0.99)),
		"patience":      yamlwalk.Into(&r.Patience, config.DurationBetween(0, time.Hour)),
		"refresh_every": yamlwalk.Into(&r.RefreshEvery, config.DurationBetween(time.Second, time.Hour)),
		"gfs_variance":  yamlwalk.Into(&r.GFSVariance, config.ParseVariance),
		"static_share":  yamlwalk.Into(&r.StaticShare, fraction(0, 1)),
	})
}

func readGuarantees(r *config.SpotRules, list yamlwalk.Value) {
	r.Guarantees = readSet(list, config.DurationBetween(time.Second, 7*unit.Day))
	if n := len(r.Guarantees); n == 0 || n > maxGuarantees {
		list.Problem("has %d durations, expected 1 to %d", n, maxGuarantees)
	}
}

func readAPI(r *config.APIRules, v yamlwalk.Value) {
	v.Mapping(yamlwalk.Keys{
		"requests_per_second":       yamlwalk.Into(&r.RequestsPerSecond, config.ParseRequestRate),
		"admin_requests_per_second": yamlwalk.Into(&r.AdminRequestsPerSecond, config.ParseRequestRate),
		"burst":                     yamlwalk.Into(&r.Burst, config.ParseRequests),
	})
}
