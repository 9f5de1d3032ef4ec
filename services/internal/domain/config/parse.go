package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/input/yamlwalk"
)

// Limits on a cluster.yaml.
const (
	MaxDocument      = 1 << 20
	maxGuarantees    = 8
	maxImagePrefixes = 64
	maxRates         = 1000
	maxPoolName      = 128
	// roomForHeading is for the revision that ebb config prints above a document.
	roomForHeading = 64
)

// Parse reads a cluster.yaml over the defaults. Its error names the line of every problem.
// If policies are given, the document must name one of them or none.
func Parse(document []byte, policies ...Policy) (Config, error) {
	if len(document) > MaxDocument {
		return Config{}, fmt.Errorf("the document has %d bytes, expected at most %d", len(document), MaxDocument)
	}
	c, err := Default().amend(document, policies)
	if err != nil {
		return Config{}, err
	}
	// Whatever is in force must be fit to print, edit and apply again.
	if size := len(c.Document()) + roomForHeading; size > MaxDocument {
		return Config{}, fmt.Errorf("the document has %d bytes when it is written out in full, expected at most %d",
			size, MaxDocument)
	}
	return c, nil
}

// With returns the config with one setting changed. The setting is a path in cluster.yaml, such as
// spot.confidence, and the value is in YAML.
func (c Config) With(setting, value string) (Config, error) {
	for _, key := range slices.Backward(strings.Split(setting, ".")) {
		value = fmt.Sprintf("{%q: %s}", key, value)
	}
	c, err := c.amend([]byte(value), nil)
	if err != nil {
		return c, errors.New(strings.ReplaceAll(err.Error(), "line 1: ", ""))
	}
	return c, nil
}

func (c Config) amend(document []byte, policies Policies) (Config, error) {
	err := yamlwalk.Walk(document, func(root yamlwalk.Value) {
		var prices func()
		root.Mapping(yamlwalk.Keys{
			"budgets":    c.readBudgets,
			"users":      c.Users.read,
			"fair_share": c.FairShare.read,
			"debug":      c.Debug.read,
			"policy":     yamlwalk.Into(&c.Policy, policies.Parse),
			"without":    c.Without.read,
			"jobs":       c.Jobs.read,
			"nodes":      c.Nodes.read,
			"spot":       c.Spot.read,
			"api":        c.API.read,
			"invoices":   c.Invoices.read,
			"calendar":   c.Calendar.read,
			"prices":     func(v yamlwalk.Value) { prices = func() { c.readPrices(v) } },
		})
		if prices != nil {
			prices() // last, since they refer to the guarantees and the time zone
		}
	})
	return c, err
}

func (p *Parts) read(list yamlwalk.Value) { *p = readSet(list, ParsePart) }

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

func (r *FairShareRules) read(v yamlwalk.Value) {
	v.Mapping(yamlwalk.Keys{"window": yamlwalk.Into(&r.Window, between(time.Second, 90*unit.Day))})
}

func (r *DebugRules) read(v yamlwalk.Value) {
	v.Mapping(yamlwalk.Keys{
		"max_gpus":      yamlwalk.Into(&r.MaxGPUs, gpusUpTo(64)),
		"max_runtime":   yamlwalk.Into(&r.MaxRuntime, between(0, unit.Day)),
		"allowance":     yamlwalk.Into(&r.Allowance, between(0, 365*unit.Day)),
		"lane":          yamlwalk.Into(&r.Lane, gpusUpTo(1024)),
		"lane_min_pool": yamlwalk.Into(&r.LaneMinPool, gpusUpTo(1_000_000)),
	})
}

func (r *JobRules) read(v yamlwalk.Value) {
	const unset = -1
	notice := time.Duration(unset)
	v.Mapping(yamlwalk.Keys{
		"notice":           yamlwalk.Into(&notice, between(0, unit.Day)),
		"max_notice":       yamlwalk.Into(&r.MaxNotice, between(0, unit.Day)),
		"max_protection":   yamlwalk.Into(&r.MaxProtection, between(time.Second, 365*unit.Day)),
		"launch_timeout":   yamlwalk.Into(&r.LaunchTimeout, between(time.Second, unit.Day)),
		"launch_backoff":   yamlwalk.Into(&r.LaunchBackoff, between(0, time.Hour)),
		"launch_tries":     yamlwalk.Into(&r.LaunchTries, parseTries),
		"checkpoint_every": yamlwalk.Into(&r.CheckpointEvery, between(0, 365*unit.Day)),
		"ageing":           yamlwalk.Into(&r.Ageing, between(0, 365*unit.Day)),
		"max_lost_share":   yamlwalk.Into(&r.MaxLostShare, fraction(0.01, 1)),
		"image_prefixes":   r.readImagePrefixes,
		"restart_cost":     yamlwalk.Into(&r.RestartCost, between(0, unit.Day)),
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

func (r *NodeRules) read(v yamlwalk.Value) {
	v.Mapping(yamlwalk.Keys{
		"lease":             yamlwalk.Into(&r.Lease, between(time.Second, unit.Day)),
		"maintenance_lease": yamlwalk.Into(&r.MaintenanceLease, between(time.Second, 30*unit.Day)),
	})
}

func (r *JobRules) readImagePrefixes(list yamlwalk.Value) {
	r.ImagePrefixes = readSet(list, work.ParseImagePrefix)
	if len(r.ImagePrefixes) > maxImagePrefixes {
		list.Problem("has %d prefixes, expected at most %d", len(r.ImagePrefixes), maxImagePrefixes)
	}
}

func (r *SpotRules) read(v yamlwalk.Value) {
	v.Mapping(yamlwalk.Keys{
		"guarantees":    r.readGuarantees,
		"confidence":    yamlwalk.Into(&r.Confidence, fraction(0.5, 0.99)),
		"refresh_every": yamlwalk.Into(&r.RefreshEvery, between(time.Second, time.Hour)),
		"gfs_variance":  yamlwalk.Into(&r.GFSVariance, parseVariance),
		"static_share":  yamlwalk.Into(&r.StaticShare, fraction(0, 1)),
	})
}

func (r *SpotRules) readGuarantees(list yamlwalk.Value) {
	r.Guarantees = readSet(list, between(time.Second, 7*unit.Day))
	if n := len(r.Guarantees); n == 0 || n > maxGuarantees {
		list.Problem("has %d durations, expected 1 to %d", n, maxGuarantees)
	}
}
