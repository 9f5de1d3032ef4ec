package core

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
)

// A full round takes time in proportion to the queues. With more than deepBacklog of them, everyday
// changes get a quick round, and a full one every so often finds whatever those have missed.
const (
	deepBacklog    = 1000
	fullRoundEvery = 2 * time.Minute
	// maxLoosened is how many nodes a quick round looks at. More than that get a full one.
	maxLoosened = 64
)

// leads are what a quick round goes by.
type leads struct {
	since    time.Time // the last full round; zero unless that found a deep backlog
	outlooks map[*cluster.Pool]*outlook
	// loosened are the nodes where GPUs have come free, or lost their protection, since the last round.
	loosened []*cluster.Node
	// The queues that standings do not lead to, in the order in which they first had to wait:
	hp, debug, spot, withoutGPUs []*cluster.Queue
	limited                      map[*cluster.Budget][]*cluster.Queue // by organization
	// roaming are the pools that are home to jobs which accept others too.
	roaming []*cluster.Pool
}

func (l *leads) kept() bool { return !l.since.IsZero() }

func (c *Core) renewLeads() {
	if c.leads = (leads{}); c.policy.FairShare && len(c.state.Queues()) > c.deepBacklog {
		c.leads = leads{since: c.now, outlooks: c.outlooks, limited: map[*cluster.Budget][]*cluster.Queue{}}
	}
}

// note remembers the queue of a job that has been tried in vain.
func (l *leads) note(j policy.Waiting) {
	if !l.kept() {
		return
	}
	if j.Models != work.Models(j.Pool.Name) {
		l.roaming = with(l.roaming, j.Pool)
	}
	switch q := j.Queue(); {
	case limited(q):
		l.limited[j.Payer.Root()] = with(l.limited[j.Payer.Root()], q)
	case j.GPUs() == 0:
		l.withoutGPUs = with(l.withoutGPUs, q)
	case j.Class == work.HP:
		l.hp = with(l.hp, q)
	case j.AsDebug:
		l.debug = with(l.debug, q)
	case j.Class == work.Spot:
		l.spot = with(l.spot, q)
	}
}

func limited(q *cluster.Queue) bool { return q.Payer().Limiting(q.Shape) != nil }

// with appends an item unless it is there.
func with[T comparable](set []T, item T) []T {
	if slices.Contains(set, item) {
		return set
	}
	return append(set, item)
}

// everyday notes a change that calls for no full round if the backlog is deep. It reports whether
// quick rounds must see to it.
func (c *Core) everyday() bool {
	c.changed = c.changed || !c.leads.kept()
	return !c.changed
}

func (c *Core) loosen(nodes []work.NodeName) {
	if c.changed = c.changed || len(c.leads.loosened)+len(nodes) > maxLoosened; c.everyday() {
		for _, name := range nodes {
			c.leads.loosened = with(c.leads.loosened, c.state.Node(name))
		}
	}
}

func (l *leads) loosenedIn(pool *cluster.Pool) (nodes []*cluster.Node) {
	for _, n := range l.loosened {
		if n.Pool == pool.Name {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// holds returns the jobs that have one on a loosened node. No other can have cleared.
func (l *leads) holds() (ids []work.JobID) {
	for _, n := range l.loosened {
		for _, j := range n.Holds {
			ids = with(ids, j.ID)
		}
	}
	return ids
}

// relieve has those of an organization's queues tried again that its limits now have room for.
func (c *Core) relieve(org *cluster.Budget) {
	if c.everyday() {
		c.leads.limited[org] = slices.DeleteFunc(c.leads.limited[org], func(q *cluster.Queue) bool {
			if q.Len() > 0 && !limited(q) {
				c.arrive(q.Head())
			}
			return q.Len() == 0 || !limited(q)
		})
	}
}
