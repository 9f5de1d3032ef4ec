package contract

import (
	"fmt"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// settleNodes reads a job's models and nodes against those that the cluster has. That is done once, so that
// what they mean never changes while the job lives.
func settleNodes(s *cluster.State, r *work.Request) error {
	if r.Accepted {
		return nil
	}
	unknown := slices.DeleteFunc(r.Allowed.Names(), func(name string) bool { return s.Node(work.NodeName(name)) != nil })
	if len(unknown) > 0 {
		return refusal.Unfit.Errorf("nodes has %s, but the cluster has no such node; ebb nodes lists them",
			list(unknown))
	}
	if r.Models == "" {
		return nil
	}
	r.Constraints = r.Among(s.OfferedPools())
	return nil
}

func lacksListedNodes(s *cluster.State, shape work.Shape) string {
	where := "on the nodes that it lists"
	if shape.Allowed == "" {
		where = "on nodes that it does not exclude"
	} else if shape.Excluded != "" {
		where += " and does not exclude"
	}
	if most := mostHeld(s, shape); most > 0 {
		return fmt.Sprintf("%s, but in any one pool those nodes can hold at most %d of its workers", where, most)
	}
	return where + ", but none of those nodes is suitable"
}

func lacksNodes(s *cluster.State, shape work.Shape) string {
	within := "pool"
	if shape.Within != work.Anywhere {
		within = shape.Within.String()
	}
	return fmt.Sprintf("on %d different nodes, but no %s has more than %d that it could use",
		shape.Workers, within, mostHeld(s, shape))
}
