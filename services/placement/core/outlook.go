package core

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/fairshare"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
)

// An outlook is what a round works out once for a pool, when it is first needed.
type outlook struct {
	standings, unallocated *fairshare.Tree
	ready                  map[*cluster.Reservation]time.Time
	lane                   fit.Lane
	laneKnown              bool
	loose                  []*cluster.Node
	looseFor               map[*cluster.Budget][]*cluster.Node // by organization; nil until loose is known
}

// advance keeps the standings for another round.
func (o *outlook) advance(now time.Time) {
	for _, tree := range [...]*fairshare.Tree{o.standings, o.unallocated} {
		if tree != nil {
			tree.Advance(now)
		}
	}
	clear(o.ready)
	o.laneKnown = false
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

func (c *Core) lane(pool *cluster.Pool) fit.Lane {
	o := c.outlook(pool)
	if !o.laneKnown && c.policy.Debug {
		o.lane, o.laneKnown = fit.LaneOf(pool, c.state.Config.Debug), true
	}
	return o.lane
}

// worthSearching returns the nodes of a pool where evicting might help a job.
func (c *Core) worthSearching(j policy.Waiting, pool *cluster.Pool) []*cluster.Node {
	switch {
	case j.Class != work.Budgeted || j.GPUs() == 0:
		return pool.Nodes
	case c.quick:
		return c.leads.loosenedIn(pool)
	}
	o, org := c.outlook(pool), j.Payer.Root()
	if o.looseFor == nil {
		o.loose, o.looseFor = fit.Loose(pool, c.now), map[*cluster.Budget][]*cluster.Node{}
	}
	if j.AsDebug || j.Reservation != nil {
		return o.loose
	}
	if _, known := o.looseFor[org]; !known {
		o.looseFor[org] = c.withinReach(j.Job, pool, o.loose)
	}
	return o.looseFor[org]
}

// withinReach leaves out the nodes that are full of what no job of this one's organization may displace.
func (c *Core) withinReach(j *cluster.Job, pool *cluster.Pool, nodes []*cluster.Node) (some []*cluster.Node) {
	tree := c.standings(pool, j.Class)
	mine, org := tree.PlaceOf(j), j.Payer.Root()
	mayYield := func(a *cluster.Attempt) bool {
		return !a.Protected(c.now) && (a.Job.Class != work.Budgeted || a.Job.Payer.Root() == org || mine.Displaces(tree.PlaceOf(a.Job)))
	}
	for _, n := range nodes {
		if n.Soon.GPUs() > 0 || slices.ContainsFunc(n.Attempts, mayYield) {
			some = append(some, n)
		}
	}
	return some
}

// foresee keeps the round's outlook true for a job that is about to get its GPUs.
func (c *Core) foresee(j *cluster.Job, pool *cluster.Pool, workers int) {
	o := c.outlook(pool)
	if o.laneKnown = false; !c.leads.kept() { // a deep backlog leaves what this brings within reach to its next round
		clear(o.looseFor)
	}
	if c.policy.ByStanding(j.Class) {
		shape := j.Shape
		shape.Workers = workers
		c.standings(pool, j.Class).PlaceOf(j).Charge(shape)
	}
}
