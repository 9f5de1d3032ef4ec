package core

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fit"
)

// SetDeepBacklog sets the queues above which rounds are quick.
func (c *Core) SetDeepBacklog(queues int) { c.scheduler.DeepBacklog = queues }

// Displacements returns how a job would make room in a pool, by the nodes that a full round
// searches and by all of them.
func (c *Core) Displacements(now time.Time, j *cluster.Job, pool *cluster.Pool) (short, long *fit.Plan) {
	if !c.commit.Now.Equal(now) {
		c.explainer(now)
	}
	w := c.planner.Waiting(j)
	need := c.planner.Displacing(w, pool)
	long = fit.VictimsWithin(need, fit.Cheapest)
	need.Nodes = c.planner.WorthSearching(w, pool)
	return fit.VictimsWithin(need, fit.Cheapest), long
}

// Victims returns whom a job would evict now, and decides nothing.
func (c *Core) Victims(j *cluster.Job) []fit.Victim {
	return c.planner.Decide(c.planner.Waiting(j)).Plan.Victims
}

// SetSliceEffort sets how much of a full round is done at a time.
func (c *Core) SetSliceEffort(effort int) { c.scheduler.SliceEffort = effort }
