package planner

import (
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fit"
)

// quickNodes is how many nodes at a time are searched for one worker's victims.
const quickNodes = 64

// victims makes room as the policy likes. Behind a deep backlog, one worker settles for the first
// stretch of nodes where that can be done, and jobs begin at different ones.
func (p *Planner) victims(j *cluster.Job, need fit.Need) *fit.Plan {
	if !p.DeepBacklog || need.Shape.Workers > 1 {
		p.Effort += len(need.Nodes)
		return fit.VictimsWithin(need, p.Policy.Victims)
	}
	all, stretches := need.Nodes, (len(need.Nodes)+quickNodes-1)/quickNodes
	for i := range stretches {
		from := (int(j.ID) + i) % stretches * quickNodes
		need.Nodes = all[from:min(from+quickNodes, len(all))]
		p.Effort += len(need.Nodes)
		if p := fit.VictimsWithin(need, p.Policy.Victims); p != nil {
			return p
		}
	}
	return nil
}
