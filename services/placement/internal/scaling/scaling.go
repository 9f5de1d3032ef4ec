// Package scaling decides how many nodes of each template the cluster should have. It requests nodes for owner jobs
// that are waiting only for capacity, and requests nodes in advance based on the forecast. It empties underused nodes
// with ordinary drains, which wait until every attempt's protection has ended.
package scaling

import (
	"cmp"
	"fmt"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/claims"
	"github.com/ebb-scheduler/ebb/services/placement/internal/commit"
)

// leastGap is the least time between two reviews.
const leastGap = time.Second

// A Scaler is the part of placement that grows and shrinks pools. A new leader starts its timers afresh.
type Scaler struct {
	*commit.Builder
	// Off is for a simulation whose nodes come and go as they did in a recording.
	Off bool

	claims     *claims.Claims
	reviewedAt time.Time
	changed    bool      // since the last review
	next       time.Time // when a timer runs out

	underusedSince map[work.NodeName]time.Time
	awaitedSince   map[work.TemplateName]time.Time
	pausedUntil    map[work.TemplateName]time.Time
	// startsBy is until when each node of a template counts as starting. It is zero once the node has been ready.
	startsBy map[work.NodeName]time.Time
}

// New returns the scaler of an empty log.
func New(b *commit.Builder, c *claims.Claims) *Scaler {
	return &Scaler{
		Builder: b, claims: c, changed: true,
		awaitedSince: map[work.TemplateName]time.Time{}, pausedUntil: map[work.TemplateName]time.Time{},
	}
}

// Apply folds an event, after the cluster's state has.
func (s *Scaler) Apply(e event.Event) {
	s.changed = true
	if joined, ok := e.(event.NodeJoined); ok { // the autoscaler is delivering
		delete(s.awaitedSince, joined.Template)
	}
}

// Due returns when Review next has something to do, or the zero time.
func (s *Scaler) Due() time.Time {
	switch {
	case s.Off || len(s.State.Config.NodeTemplates) == 0:
		return time.Time{}
	case s.changed:
		return unit.Later(s.Now, s.reviewedAt.Add(leastGap))
	}
	return s.next
}

// Review must follow a round, so that the jobs which still wait are those that the present nodes have no room for.
func (s *Scaler) Review() {
	if !s.Reached(s.Due()) {
		return
	}
	s.next = time.Time{}
	s.noteStarting()
	p := newPlan(s.State, s.Now, s.paused, s.starting)
	for q, jobs := range s.State.WithinLimits() {
		if s.State.Reservations.Of(q.Head()) == nil { // new nodes are of no use to a reservation's jobs
			p.placeJobs(q.Shape, jobs)
		}
	}
	underused := map[work.NodeName]time.Time{}
	for _, pool := range p.pools {
		pool.addSpares()
		for _, n := range pool.recalled() {
			s.Emit(event.NodeResumed{Node: n.Node, Actor: cluster.Autoscaler})
		}
		s.shrink(pool, underused)
		for _, g := range pool.groups {
			s.publish(g)
		}
	}
	s.underusedSince, s.reviewedAt, s.changed = underused, s.Now, false
}

// shrink drains the nodes that the pool could have done without for long enough.
func (s *Scaler) shrink(pool *poolPlan, underused map[work.NodeName]time.Time) {
	for n, g := range pool.dispensable() {
		underused[n.Node] = cmp.Or(s.underusedSince[n.Node], s.Now)
		if due := underused[n.Node].Add(g.Idle); !s.Reached(due) {
			s.next = unit.Earlier(s.next, due)
			continue
		}
		g.kept--
		s.claims.Drain(event.NodeDrainOrdered{
			Node: n.Node, BeginsAt: s.Now, Actor: cluster.Autoscaler,
			Reason: "owners have not needed it for " + unit.FormatDuration(g.Idle),
		})
	}
}

// publish also gives up on nodes that do not come. An autoscaler may deliver only some of a gang's nodes, and those
// would otherwise stand idle for ever.
func (s *Scaler) publish(g *group) {
	if g.added == 0 || s.paused(g.Name) {
		delete(s.awaitedSince, g.Name)
	} else {
		s.awaitedSince[g.Name] = cmp.Or(s.awaitedSince[g.Name], s.Now)
		if timeout := s.awaitedSince[g.Name].Add(g.Timeout); s.Reached(timeout) {
			s.pausedUntil[g.Name], s.next = s.Now.Add(g.Timeout), s.Now.Add(leastGap)
		} else {
			s.next = unit.Earlier(s.next, timeout)
		}
	}
	reason := cmp.Or(g.reason, "no more are needed")
	if s.paused(g.Name) {
		s.next = unit.Earlier(s.next, s.pausedUntil[g.Name])
		reason = fmt.Sprintf("no node came within %s, so Ebb waits as long before it asks again",
			unit.FormatDuration(g.Timeout))
	}
	if wanted := g.kept + g.added; wanted != s.State.WantedNodes(g.Name) {
		s.Emit(event.NodesWanted{Template: g.Name, Nodes: wanted, Reason: reason})
	}
}

func (s *Scaler) paused(name work.TemplateName) bool { return s.Now.Before(s.pausedUntil[name]) }

// noteStarting gives a new node time to become ready. In Kubernetes every node joins before it is, and must not be
// replaced meanwhile.
func (s *Scaler) noteStarting() {
	startsBy := map[work.NodeName]time.Time{}
	for _, pool := range s.State.Pools() {
		for _, t := range pool.Templates {
			for _, n := range pool.NodesOf(t) {
				by, known := s.startsBy[n.Node]
				switch {
				case n.State != cluster.Unavailable || len(n.Attempts) > 0:
					by = time.Time{}
				case !known:
					by = s.Now.Add(t.Timeout)
				}
				if by.After(s.Now) {
					s.next = unit.Earlier(s.next, by)
				}
				startsBy[n.Node] = by
			}
		}
	}
	s.startsBy = startsBy
}

func (s *Scaler) starting(n *cluster.Node) bool { return s.Now.Before(s.startsBy[n.Node]) }
