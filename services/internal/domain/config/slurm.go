package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// SlurmNames say what the names in Slurm users' scripts stand for. Each list is in the order of its names.
type SlurmNames struct {
	Partitions []Partition
	Accounts   []SlurmAccount
	QOS        []QOS
	Features   []Feature
}

// A NodeSelector picks the nodes that have one of some GPU models and all of some labels. The zero one picks all.
type NodeSelector struct {
	Models work.Models
	Labels work.Labels
}

// Among returns the constraints that keep a job to those nodes, given the pools on offer.
func (s NodeSelector) Among(pools []work.Pool) work.Constraints {
	return work.Constraints{Models: s.Models, Labels: s.Labels}.Among(pools)
}

// A Partition is some nodes, and the time limits of the jobs that ask for it.
type Partition struct {
	Name    string
	Default bool
	NodeSelector
	DefaultTime, MaxTime time.Duration // 0 for none
}

// A SlurmAccount is another name for a budget.
type SlurmAccount struct{ Name, Budget string }

// A QOS is a class, and perhaps how long its jobs are protected.
type QOS struct {
	Name                  string
	Class                 work.Class
	Guarantee, MinRuntime time.Duration // 0 for the default
}

// A Feature is a name that --constraint may ask for.
type Feature struct {
	Name string
	NodeSelector
}

// BuiltInPartition is the name of the one partition of a cluster that has been given none.
const BuiltInPartition = "ebb"

// AllPartitions returns the configured partitions, or else the built-in one.
func (s SlurmNames) AllPartitions() []Partition {
	if len(s.Partitions) == 0 {
		return []Partition{{Name: BuiltInPartition, Default: true}}
	}
	return s.Partitions
}

// DefaultPartition returns that of a job which names none.
func (s SlurmNames) DefaultPartition() Partition {
	all := s.AllPartitions()
	return all[max(0, slices.IndexFunc(all, func(p Partition) bool { return p.Default }))]
}

var slurmName = lazy.Regexp(`^\w[\w.+@:-]{0,63}$`)

// ParseSlurmName reads the name of a partition, an account, a QOS or a feature.
func ParseSlurmName(text string) (string, error) {
	if !slurmName().MatchString(text) {
		return "", errors.New("expected up to 64 letters, digits and . _ + @ : -, beginning with a letter or digit")
	}
	return text, nil
}

// A SlurmSection is one key under slurm in cluster.yaml, with an entry for each name.
type SlurmSection struct {
	Key     string
	Entries []Setting
}

// Sections lists those that are not empty.
func (s SlurmNames) Sections() []SlurmSection {
	partitions, accounts := SlurmSection{Key: "partitions"}, SlurmSection{Key: "accounts"}
	qos, features := SlurmSection{Key: "qos"}, SlurmSection{Key: "features"}
	for _, p := range s.Partitions {
		keys := slices.Concat(p.keys(), durationKey("default_time", p.DefaultTime), durationKey("max_time", p.MaxTime))
		if p.Default {
			keys = append(keys, "default: true")
		}
		partitions.Entries = append(partitions.Entries, Setting{p.Name, flowMapping(keys)})
	}
	for _, a := range s.Accounts {
		accounts.Entries = append(accounts.Entries, Setting{a.Name, Quote(a.Budget)})
	}
	for _, q := range s.QOS {
		keys := slices.Concat([]string{"class: " + q.Class.String()},
			durationKey("guarantee", q.Guarantee), durationKey("min_runtime", q.MinRuntime))
		qos.Entries = append(qos.Entries, Setting{q.Name, flowMapping(keys)})
	}
	for _, f := range s.Features {
		features.Entries = append(features.Entries, Setting{f.Name, flowMapping(f.keys())})
	}
	return slices.DeleteFunc([]SlurmSection{partitions, accounts, qos, features},
		func(section SlurmSection) bool { return len(section.Entries) == 0 })
}

func (s NodeSelector) keys() (keys []string) {
	if s.Models != "" {
		keys = append(keys, "gpu_models: "+flowList(s.Models.Names(), Quote))
	}
	if s.Labels != "" {
		keys = append(keys, "node_labels: {"+joinEach(s.Labels.Pairs(), func(pair string) string {
			key, value, _ := strings.Cut(pair, "=")
			return Quote(key) + ": " + Quote(value)
		})+"}")
	}
	return keys
}

func durationKey(key string, d time.Duration) []string {
	if d == 0 {
		return nil
	}
	return []string{key + ": " + unit.FormatDuration(d)}
}

func flowMapping(keys []string) string { return "{" + strings.Join(keys, ", ") + "}" }

// slurmWarnings are no errors, since a manager, who may not change the slurm section, may rename a budget.
func (c *Config) slurmWarnings() (warnings []string) {
	exists := c.Budgets.Paths()
	for _, a := range c.Slurm.Accounts {
		if !exists[a.Budget] {
			warnings = append(warnings, fmt.Sprintf("slurm.accounts.%s names %s, which is no budget", a.Name, a.Budget))
		}
	}
	for _, q := range c.Slurm.QOS {
		if !slices.Contains(c.Spot.Guarantees, cmp.Or(q.Guarantee, c.Spot.Guarantees[0])) {
			warnings = append(warnings, fmt.Sprintf("slurm.qos.%s has a guarantee of %s, but spot.guarantees offers %s",
				q.Name, unit.FormatDuration(q.Guarantee), c.Spot.Offer()))
		}
	}
	return warnings
}
