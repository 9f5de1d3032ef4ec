package planner

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/fairshare"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/claims"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
)

// A Cache is what a round has worked out so far.
type Cache map[*cluster.Pool]*poolCache

// Advance keeps the standings for another round.
func (c Cache) Advance(now time.Time) {
	for _, pool := range c {
		pool.advance(now)
	}
}

// A poolCache is what a round works out once for a pool, when it is first needed.
type poolCache struct {
	standings, unallocated *fairshare.Tree
	ready                  map[*cluster.PlannedStart]time.Time
	lane                   claims.Lane
	laneKnown              bool
	loose                  []*cluster.Node
	looseFor               map[*cluster.Budget][]*cluster.Node // by organization; nil until loose is known
}

func (o *poolCache) advance(now time.Time) {
	for _, tree := range [...]*fairshare.Tree{o.standings, o.unallocated} {
		if tree != nil {
			tree.Advance(now)
		}
	}
	clear(o.ready)
	o.laneKnown = false
}

func (p *Planner) cacheOf(pool *cluster.Pool) *poolCache {
	if p.Cache[pool] == nil {
		p.Cache[pool] = &poolCache{ready: map[*cluster.PlannedStart]time.Time{}}
	}
	return p.Cache[pool]
}

// Standings returns those that jobs of a class go by.
func (p *Planner) Standings(pool *cluster.Pool, class work.Class) *fairshare.Tree {
	o := p.cacheOf(pool)
	if class == work.Unallocated {
		if o.unallocated == nil {
			o.unallocated = fairshare.OfUnallocated(p.State, pool)
		}
		return o.unallocated
	}
	if o.standings == nil {
		p.Effort += len(pool.Accounts())
		o.standings = fairshare.Of(p.State, pool, p.Now)
	}
	return o.standings
}

// Lane returns where a pool's debug lane lies.
func (p *Planner) Lane(pool *cluster.Pool) claims.Lane {
	o := p.cacheOf(pool)
	if !o.laneKnown && p.Policy.Debug {
		o.lane, o.laneKnown = nil, true
		if p.expectsDebugJobs(pool) {
			o.lane = claims.LaneOf(pool, p.State.Config.Debug)
		}
	}
	return o.lane
}

// WorthSearching returns the nodes of a pool where evicting might help a job.
func (p *Planner) WorthSearching(j policy.Waiting, pool *cluster.Pool) []*cluster.Node {
	switch {
	case j.Class != work.Budgeted || j.GPUs() == 0:
		return pool.Nodes
	case p.OnlyNodes != nil:
		return p.OnlyNodes(pool)
	}
	o, org := p.cacheOf(pool), j.Payer.Root()
	if o.looseFor == nil {
		p.Effort += len(pool.Nodes)
		o.loose, o.looseFor = fit.Loose(pool, p.Now), map[*cluster.Budget][]*cluster.Node{}
	}
	if j.AsDebug || j.PlannedStart != nil {
		return o.loose
	}
	if _, known := o.looseFor[org]; !known {
		p.Effort += len(o.loose)
		o.looseFor[org] = p.withinReach(j.Job, pool, o.loose)
	}
	return o.looseFor[org]
}

// withinReach leaves out the nodes that are full of what no job of this one's organization may displace.
func (p *Planner) withinReach(j *cluster.Job, pool *cluster.Pool, nodes []*cluster.Node) (some []*cluster.Node) {
	tree := p.Standings(pool, j.Class)
	mine, org := tree.PlaceOf(j), j.Payer.Root()
	mayYield := func(a *cluster.Attempt) bool {
		return !a.Protected(p.Now) &&
			(a.Job.Class != work.Budgeted || a.Idleness == work.IdleUnprotected || a.Job.Payer.Root() == org ||
				mine.Displaces(tree.PlaceOf(a.Job)))
	}
	for _, n := range nodes {
		if n.Soon.GPUs() > 0 || slices.ContainsFunc(n.Attempts, mayYield) {
			some = append(some, n)
		}
	}
	return some
}

// NoteStart keeps the round's cache true for a job that is about to get its GPUs.
func (p *Planner) NoteStart(j *cluster.Job, pool *cluster.Pool, workers int) {
	o := p.cacheOf(pool)
	o.laneKnown = false
	if !p.DeepBacklog { // a deep backlog leaves what this brings within reach to its next round
		clear(o.looseFor)
	}
	if !p.Policy.ByStanding(j.Class) {
		return
	}
	shape := j.Shape
	shape.Workers, shape.Protection = workers, p.MinRuntime(j, workers)
	p.Standings(pool, j.Class).Charge(j, pool, shape)
	for other, cached := range p.Cache { // whose standings may count this pool too
		if other != pool && j.Class == work.Budgeted && cached.standings != nil {
			cached.standings.Charge(j, pool, shape)
		}
	}
}

// NoteEviction does the same for an attempt that is about to be evicted, perhaps inside its minimum runtime.
func (p *Planner) NoteEviction(a *cluster.Attempt) {
	for _, cached := range p.Cache {
		if cached.standings != nil && a.Job.Class == work.Budgeted && a.PromisedUntil(p.Now).After(p.Now) {
			cached.standings.Release(a, p.Now)
		}
	}
}
