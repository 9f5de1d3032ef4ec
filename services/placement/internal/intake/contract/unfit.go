package contract

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// unfit says why no pool could hold a job. It gives the job its requirements one at a time, and
// blames the first with which it does not fit.
func unfit(s *cluster.State, shape work.Shape, splits bool) error {
	need := describeWorkers(shape)
	if splits {
		need = fmt.Sprintf("%s, on one node or split into equal workers", describe(shape.Worker))
	}
	trial := shape
	trial.Labels, trial.Within, trial.Worker.NVLink = "", work.Anywhere, false
	trial.Allowed, trial.Excluded, trial.Spread, trial.Selector = "", "", false, ""
	var settled work.Shape // as it last fitted
	fits := func() bool {
		attempt := trial
		if settle(s, &attempt, splits) == nil {
			return false
		}
		settled = attempt
		return true
	}
	if !fits() {
		return tooLarge(s, shape, need)
	}
	never := func(cause string) error {
		return refusal.Unfit.Errorf("the job could never start: it needs %s %s", describeWorkers(settled), cause)
	}
	trial.Allowed, trial.Excluded = shape.Allowed, shape.Excluded
	if !fits() {
		settled.Allowed, settled.Excluded = shape.Allowed, shape.Excluded
		return never(lacksListedNodes(s, settled))
	}
	trial.Selector = shape.Selector
	if !fits() {
		settled.Selector = shape.Selector
		return never(lacksEligibleNodes(s, settled))
	}
	trial.Labels = shape.Labels
	if !fits() {
		settled.Labels = shape.Labels
		return never(lacksLabels(s, settled))
	}
	trial.Within = shape.Within
	if !fits() {
		settled.Within = shape.Within
		return never(lacksGroup(s, settled))
	}
	trial.Spread = shape.Spread
	if !fits() {
		settled.Spread = true
		return never(lacksNodes(s, settled))
	}
	settled.Worker.NVLink = true
	return never(lacksIslands(s, settled))
}

func lacksLabels(s *cluster.State, shape work.Shape) string {
	for _, pair := range shape.Labels.Pairs() {
		if !slices.ContainsFunc(s.Nodes(), func(n *cluster.Node) bool { return n.Labels.Include(work.Labels(pair)) }) {
			if work.Labels(pair) == work.RunsContainers {
				return "in a container, but no node has a container runtime; " +
					"each agent logs at start-up whether it found Docker or Podman"
			}
			return fmt.Sprintf("on nodes with %s, but no node has the label %s", shape.Labels, pair)
		}
	}
	if most := mostHeld(s, shape); most > 0 {
		return fmt.Sprintf("on nodes with %s, but in any one pool those nodes can hold at most %d of its workers",
			shape.Labels, most)
	}
	return fmt.Sprintf("on nodes with %s, but no suitable node has all of those labels", shape.Labels)
}

func lacksGroup(s *cluster.State, shape work.Shape) string {
	if most := mostHeld(s, shape); most > 0 {
		if shape.Within == work.Cluster {
			return fmt.Sprintf("in one Kubernetes cluster or outside them all, but there is room for at most %d", most)
		}
		return fmt.Sprintf("within one %s, but none can hold more than %d of its workers; ask for fewer, "+
			"or use --prefer instead of --within",
			shape.Within, most)
	}
	return fmt.Sprintf("within one %s, but no suitable node is in a %[1]s; set a node's %[1]s with ebb agent --%[1]s",
		shape.Within)
}

func lacksIslands(s *cluster.State, shape work.Shape) string {
	if most := mostHeld(s, shape); most > 0 {
		return fmt.Sprintf(
			"joined by NVLink, but the NVLink islands of the suitable nodes can hold only %d of its workers", most)
	}
	return "joined by NVLink, but no suitable node has that many GPUs in one NVLink island; ebb nodes shows the islands"
}

func mostHeld(s *cluster.State, shape work.Shape) (most int) {
	for _, pool := range s.Pools() {
		most = max(most, pool.CouldHold(shape))
	}
	return most
}

func tooLarge(s *cluster.State, shape work.Shape, need string) error {
	var models []work.Pool
	var offers []string
	for _, pool := range s.Pools() {
		if !pool.Offers() {
			continue
		}
		if pool.Name != work.NoGPU {
			models = append(models, pool.Name)
		}
		if shape.Accepts(pool.Name) {
			offers = append(offers, fmt.Sprintf("pool %s has %s with at most %s",
				pool.Name, english.Plural(usableNodes(pool, shape), "node", ""), describe(pool.Largest())))
		}
	}
	switch {
	case len(s.OfferedPools()) == 0:
		return refusal.Unfit.Errorf("no node has joined the cluster yet; start an agent first")
	case len(offers) == 0 && len(models) == 0:
		return refusal.Unfit.Errorf("gpu_model is %.80q, but no node has a GPU", string(shape.Models))
	case len(offers) == 0:
		return refusal.Unfit.Errorf("gpu_model is %.80q, expected one of the models on offer: %s",
			string(shape.Models), list(models))
	}
	return refusal.Unfit.Errorf("the job could never start: it needs %s, but %s", need, strings.Join(offers, ", and "))
}

// usableNodes counts those that the job's bridge admits, once the pool has grown as far as it may.
func usableNodes(pool *cluster.Pool, shape work.Shape) (nodes int) {
	for _, n := range pool.Nodes {
		if shape.Bridge.Admits(n.Bridge) {
			nodes++
		}
	}
	for _, t := range pool.Templates {
		if shape.Bridge.Admits(t.Bridge) {
			nodes += max(0, t.Max-len(pool.NodesOf(t)))
		}
	}
	return nodes
}

func describeWorkers(shape work.Shape) string {
	if shape.Workers == 1 {
		return "1 worker with " + describe(shape.Worker)
	}
	return fmt.Sprintf("%d workers with %s each", shape.Workers, describe(shape.Worker))
}

func describe(r work.Resources) string {
	parts := []string{r.GPUs.WithUnit()}
	if r.CPUs != work.NodeShare {
		noun := " CPUs"
		if r.CPUs.String() == "1" {
			noun = " CPU"
		}
		parts = append(parts, r.CPUs.String()+noun)
	}
	if r.Memory != work.NodeShare {
		parts = append(parts, r.Memory.String()+" of memory")
	}
	return english.WordSeries(parts, "and")
}
