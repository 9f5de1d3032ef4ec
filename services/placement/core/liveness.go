package core

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

const (
	// maxSilence is how long a node may miss heartbeats and still be given work.
	maxSilence = 30 * time.Second
	// killMargin allows for a supervisor that is slow to see its deadline, and for drifting clocks.
	killMargin = 2 * time.Second
)

// liveness is when each node was last heard. Heartbeats are not in the log, so a new leader gives
// every node a whole lease from the moment that it took over.
type liveness struct {
	since     time.Time // zero until the core leads, as it never does in a simulation
	before    time.Time // the last sign of the previous leader
	heard     map[work.NodeName]time.Time
	nextCheck time.Time
	skipped   time.Duration // by jumps of the clock
	jumpedAt  time.Time     // the end of the last
	// shortened are the nodes that have given up a maintenance lease, until the log says so.
	shortened []work.NodeName
}

func (l *liveness) begin(now, before time.Time) {
	*l = liveness{since: now, before: before, heard: map[work.NodeName]time.Time{}, nextCheck: now}
}

func (l *liveness) due() time.Time {
	if l.since.IsZero() {
		return time.Time{}
	}
	return l.nextCheck
}

func (l *liveness) hear(node work.NodeName, now time.Time, lease time.Duration) {
	if !l.since.IsZero() {
		l.heard[node] = now
		l.nextCheck = unit.Earlier(l.nextCheck, now.Add(silence(lease)))
	}
}

func (l *liveness) forget(node work.NodeName) {
	delete(l.heard, node)
	l.shortened = slices.DeleteFunc(l.shortened, func(name work.NodeName) bool { return name == node })
}

// shift keeps every silence as long as it really was, when the time has jumped forward.
func (l *liveness) shift(now time.Time, by time.Duration) {
	l.since, l.skipped, l.jumpedAt = l.since.Add(by), l.skipped+by, now
	for node, heard := range l.heard {
		l.heard[node] = heard.Add(by)
	}
}

// awaitsNode reports whether a node has yet to report to this leader.
func (l *liveness) awaitsNode(node work.NodeName) bool {
	return !l.since.IsZero() && l.heard[node].IsZero()
}

// awaits returns until when the first report of one of an attempt's nodes is still expected since
// the takeover. It is the zero time if all have reported.
func (l *liveness) awaits(a *cluster.Attempt, lease time.Duration) time.Time {
	if !slices.ContainsFunc(a.Slots, func(s work.Slot) bool { return l.awaitsNode(s.Node) }) {
		return time.Time{}
	}
	return l.since.Add(silence(lease))
}

func silence(lease time.Duration) time.Duration { return min(maxSilence, lease/2) }

// lastHeartbeat errs on the early side, since jobs are charged up to it.
func (l *liveness) lastHeartbeat(n *cluster.Node) time.Time {
	if heard, ok := l.heard[n.Node]; ok {
		return heard
	}
	if n.State != cluster.Ready {
		return n.LastHeartbeat
	}
	return unit.Earlier(l.before, l.since)
}

// checkNodes withdraws the nodes that have fallen silent, and gives up on those whose supervisors
// must by now have frozen every worker that could be requeued.
func (c *Core) checkNodes() {
	if !reached(c.now, c.liveness.due()) {
		return
	}
	var next time.Time
	lease := c.state.Config.Nodes.Lease
	for _, n := range c.state.Nodes() {
		if c.commitFull() {
			return
		}
		quietSince := unit.Later(c.liveness.heard[n.Node], c.liveness.since)
		if n.State == cluster.Ready {
			if silent := quietSince.Add(silence(lease)); !reached(c.now, silent) {
				next = unit.Earlier(next, silent)
				continue
			}
			c.withdraw(n, silenceReason(n), c.liveness.lastHeartbeat(n))
		}
		if n.State == cluster.Unavailable {
			leaseEnd := c.leaseEnd(n, quietSince)
			if lost := leaseEnd.Add(longestNotice(n) + killMargin); !reached(c.now, lost) {
				next = unit.Earlier(next, lost)
				continue
			}
			c.lose(n, "")
		}
	}
	c.liveness.nextCheck = next
}

func longestNotice(n *cluster.Node) (longest time.Duration) {
	for _, a := range n.Attempts {
		longest = max(longest, a.Job.Notice)
	}
	return longest
}

// DeclareLost counts a node's workers as gone at once, on the word of an admin who knows that it is dead.
func (c *Core) DeclareLost(now time.Time, name work.NodeName, actor string) error {
	c.reach(now)
	n := c.state.Node(name)
	if n == nil {
		return noSuchNode(name)
	}
	if n.State != cluster.Lost {
		c.releaseHolds(n, "was declared lost")
		c.lose(n, actor)
	}
	return nil
}

func (c *Core) lose(n *cluster.Node, actor string) {
	c.emit(event.NodeLost{Node: n.Node, LastHeartbeat: c.liveness.lastHeartbeat(n), Actor: actor})
	for _, a := range slices.Clone(n.Attempts) {
		c.writeOffLost(a)
		c.settle(a)
	}
}
