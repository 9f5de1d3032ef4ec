package invariant

import (
	"fmt"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/work"
)

// checkNodes makes sure that the nodes of a hold, an attempt or a reservation are such as the job asked for.
func (c *Checker) checkNodes(j *cluster.Job, names []work.NodeName) error {
	for _, name := range names {
		switch n := c.state.Node(name); {
		case n == nil: // folding it fails
		case !ofModel(j, n):
			return fmt.Errorf("job %d is put on %s, which is not of its model", j.ID, name)
		case !labeled(j, n):
			return fmt.Errorf("job %d is put on %s, which lacks one of its labels", j.ID, name)
		}
	}
	return nil
}

func ofModel(j *cluster.Job, n *cluster.Node) bool {
	return j.Models == "" || slices.Contains(j.Models.Names(), string(n.Pool))
}

func labeled(j *cluster.Job, n *cluster.Node) bool {
	return !slices.ContainsFunc(j.Labels.Pairs(), func(pair string) bool { return !slices.Contains(n.Labels.Pairs(), pair) })
}
