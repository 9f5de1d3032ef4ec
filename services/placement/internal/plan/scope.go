package plan

import (
	"github.com/ebb-scheduler/ebb/services/internal/cluster"
)

// excludes reports whether the job's labels rule a node out.
func (need *Need) excludes(node *cluster.Node) bool {
	return need.Shape.Labels != "" && !node.Labels.Include(need.Shape.Labels)
}
