package scheduler

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
	"github.com/ebb-scheduler/ebb/services/placement/internal/scheduler/planner"
)

// A full round takes time in proportion to the queues. With more than deepBacklog of them, minor
// changes get a quick round, and a full one every so often finds whatever those have missed.
const (
	deepBacklog    = 1000
	fullRoundEvery = 2 * time.Minute
	// maxFreed is how many nodes a quick round looks at. More than that get a full one.
	maxFreed = 64
)

// A backlogIndex is what a quick round goes by.
type backlogIndex struct {
	since time.Time // the last full round; zero unless that found a deep backlog
	cache planner.Cache
	// questions is the cache for saying why jobs wait. It is separate so that asking never changes a decision.
	questions planner.Cache
	// freed are the nodes where GPUs have come free, or lost their protection, since the last round.
	freed []*cluster.Node
	// The queues that standings do not lead to, in the order in which they first had to wait:
	hp, debug, spot, withoutGPUs []*cluster.Queue
	limited                      map[*cluster.Budget][]*cluster.Queue // by organization
	// sharedHomes are the pools that are home to jobs which accept others too.
	sharedHomes []*cluster.Pool
}

func (l *backlogIndex) deep() bool { return !l.since.IsZero() }

func (s *Scheduler) renewBacklogIndex() {
	s.dropBacklogIndex()
	if s.planner.Policy.FairShare && len(s.State.Queues.All()) > s.DeepBacklog {
		s.backlog = backlogIndex{
			since: s.Now, cache: s.planner.Cache, questions: planner.Cache{},
			limited: map[*cluster.Budget][]*cluster.Queue{},
		}
		s.planner.DeepBacklog = s.backlog.deep()
	}
}

// RecentCache returns a cache for saying why jobs wait. Every submission is told that, and on a large cluster it
// would take too long to count the standings for each. Behind a deep backlog it is as old as the last full round.
func (s *Scheduler) RecentCache() planner.Cache {
	switch {
	case s.backlog.deep() && !s.needsFullRound:
		s.backlog.questions.Advance(s.Now)
		return s.backlog.questions
	case s.roundAt.Equal(s.Now) && !s.HasNews():
		return s.roundCache
	case s.canKeepCache() && !s.HasNews():
		s.roundCache.Advance(s.Now)
		return s.roundCache
	}
	return planner.Cache{}
}

// canKeepCache reports whether the standings are recent enough for a cluster on which counting them is slow.
// Otherwise a burst of submissions would cost their number times the number of running jobs.
func (s *Scheduler) canKeepCache() bool {
	const manyNodes, recent = 2000, time.Second
	return len(s.State.Nodes()) > manyNodes && !s.roundAt.IsZero() && s.Now.Sub(s.cacheAt) < recent
}

func (s *Scheduler) dropBacklogIndex() { s.backlog, s.planner.DeepBacklog = backlogIndex{}, false }

// note remembers the queue of a job that has been tried in vain.
func (l *backlogIndex) note(j policy.Waiting) {
	if !l.deep() {
		return
	}
	if j.Models != work.Models(j.Pool.Name) || j.ShortModels != "" {
		l.sharedHomes = with(l.sharedHomes, j.Pool)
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

func limited(q *cluster.Queue) bool { return q.Len() > 0 && q.Head().Limited() }

// with appends an item unless it is there.
func with[T comparable](set []T, item T) []T {
	if slices.Contains(set, item) {
		return set
	}
	return append(set, item)
}

// noteMinorChange notes a change that calls for no full round if the backlog is deep. It reports whether
// quick rounds must see to it.
func (s *Scheduler) noteMinorChange() bool {
	s.needsFullRound = s.needsFullRound || !s.backlog.deep()
	return !s.needsFullRound
}

// NoteFreed is for nodes where GPUs have come free, or have lost their protection.
func (s *Scheduler) NoteFreed(nodes []work.NodeName) {
	s.needsFullRound = s.needsFullRound || len(s.backlog.freed)+len(nodes) > maxFreed
	if s.noteMinorChange() {
		for _, name := range nodes {
			s.backlog.freed = with(s.backlog.freed, s.State.Node(name))
		}
	}
}

func (l *backlogIndex) freedIn(pool *cluster.Pool) (nodes []*cluster.Node) {
	for _, n := range l.freed {
		if n.Pool == pool.Name {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// retryLimited has those of an organization's queues tried again that its limits now have room for.
func (s *Scheduler) retryLimited(org *cluster.Budget) {
	if s.noteMinorChange() {
		s.backlog.limited[org] = slices.DeleteFunc(s.backlog.limited[org], func(q *cluster.Queue) bool {
			if q.Len() > 0 && !limited(q) {
				s.arrive(q.Head())
			}
			return q.Len() == 0 || !limited(q)
		})
	}
}
