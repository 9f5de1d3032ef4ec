package core

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/event"
	"github.com/ebb-scheduler/ebb/services/internal/unit"
	"github.com/ebb-scheduler/ebb/services/internal/work"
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
// must by now have stopped every worker that could be requeued.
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
			c.withdraw(n, "it has missed its heartbeats", c.liveness.lastHeartbeat(n))
		}
		if n.State == cluster.Unavailable {
			leaseEnd := unit.Later(quietSince.Add(lease), c.state.OldLeasesEnd)
			if lost := leaseEnd.Add(longestNotice(n) + killMargin); !reached(c.now, lost) {
				next = unit.Earlier(next, lost)
				continue
			}
			c.lose(n)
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

func (c *Core) lose(n *cluster.Node) {
	c.emit(event.NodeLost{Node: n.Node, LastHeartbeat: c.liveness.lastHeartbeat(n)})
	for _, a := range slices.Clone(n.Attempts) {
		c.writeOffLost(a)
		c.settle(a)
	}
}
