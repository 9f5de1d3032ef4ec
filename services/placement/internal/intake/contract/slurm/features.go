package slurm

import (
	"slices"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

func featureName(f config.Feature) string { return f.Name }

// feature returns the nodes that have a feature, or nil if it is unknown.
func feature(s *cluster.State, name string) *config.NodeSelector {
	if f, found := find(s.Config.Slurm.Features, name, featureName); found {
		return &f.NodeSelector
	}
	if models := work.Models(name); slices.ContainsFunc(s.OfferedPools(), models.Accepts) {
		return &config.NodeSelector{Models: models}
	}
	for _, n := range s.Nodes() {
		for _, pair := range n.Labels.Pairs() {
			key, value, _ := strings.Cut(pair, "=")
			if pair == name || strings.EqualFold(value, name) || strings.EqualFold(key, name) && value == "true" {
				return &config.NodeSelector{Labels: work.Labels(pair)}
			}
		}
	}
	switch models := modelsOf(s, work.Constraints{}, work.Constraints{}); {
	case name == "gpu" && models != "":
		return &config.NodeSelector{Models: models}
	case name == "cpu":
		return &config.NodeSelector{}
	}
	if models, found := respelled(s, name); found {
		return &config.NodeSelector{Models: models}
	}
	return nil
}

// ignoredFeatures returns the words of a constraint that the job runs without. A cluster that has no features and no
// labels does not tell its nodes apart by words such as haswell or ib. A word about GPUs is never ignored, nor is any
// word if one of the alternatives can be understood in full.
func ignoredFeatures(s *cluster.State, alternatives [][]string) (ignored []string) {
	labelled := func(n *cluster.Node) bool { return n.Labels != "" && n.Labels != work.RunsContainers }
	if len(s.Config.Slurm.Features) > 0 || slices.ContainsFunc(s.Nodes(), labelled) {
		return nil
	}
	known := map[string]bool{}
	for _, features := range alternatives {
		understood := true
		for _, name := range features {
			if _, seen := known[name]; !seen {
				known[name] = feature(s, name) != nil
				if !known[name] && !aboutGPUs().MatchString(name) {
					ignored = append(ignored, name)
				}
			}
			understood = understood && known[name]
		}
		if understood {
			return nil
		}
	}
	return ignored
}
