package core

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/fairshare"
	"github.com/ebb-scheduler/ebb/services/internal/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/plan"
)

// An outlook is what a round works out once for a pool, when it is first needed.
type outlook struct {
	standings, unallocated *fairshare.Tree
	ready                  map[*cluster.Reservation]time.Time
	lane                   plan.Lane
	loose                  []*cluster.Node
	surveyed               bool // lane and loose are as the nodes are now
}

func (c *Core) outlook(pool *cluster.Pool) *outlook {
	if c.outlooks[pool] == nil {
		c.outlooks[pool] = &outlook{ready: map[*cluster.Reservation]time.Time{}}
	}
	return c.outlooks[pool]
}

// standings returns those that jobs of a class go by.
func (c *Core) standings(pool *cluster.Pool, class work.Class) *fairshare.Tree {
	o := c.outlook(pool)
	if class == work.Unallocated {
		if o.unallocated == nil {
			o.unallocated = fairshare.OfUnallocated(c.state, pool)
		}
		return o.unallocated
	}
	if o.standings == nil {
		o.standings = fairshare.Of(c.state, pool, c.now)
	}
	return o.standings
}

// foresee keeps the round's outlook true for a job that is about to get its GPUs.
func (c *Core) foresee(j *cluster.Job, pool *cluster.Pool, workers int) {
	if c.outlook(pool).surveyed = false; c.policy.ByStanding(j.Class) {
		shape := j.Shape
		shape.Workers = workers
		c.standings(pool, j.Class).PlaceOf(j).Charge(shape)
	}
}
