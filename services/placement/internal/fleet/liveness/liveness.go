// Package liveness records when each node last reported.
package liveness

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// maxSilence is how long a node may miss heartbeats and still be given work.
const maxSilence = 30 * time.Second

// A Monitor knows when each node was last heard. Heartbeats are not in the log, so a new leader gives
// every node a whole lease from the moment that it took over.
type Monitor struct {
	since     time.Time // zero until the core leads, as it never does in a simulation
	before    time.Time // since when every ready node is known to have been heard
	heard     map[work.NodeName]time.Time
	NextCheck time.Time
	skipped   time.Duration // by jumps of the clock
	jumpedAt  time.Time     // the end of the last
}

// Begin starts afresh, for a new leader. Earlier leaders have heard every ready node since before.
func (l *Monitor) Begin(now, before time.Time) {
	*l = Monitor{since: now, before: before, heard: map[work.NodeName]time.Time{}, NextCheck: now}
}

// Due returns when a node may next have been silent for too long, or the zero time.
func (l *Monitor) Due() time.Time {
	if l.since.IsZero() {
		return time.Time{}
	}
	return l.NextCheck
}

// Hear notes a heartbeat.
func (l *Monitor) Hear(node work.NodeName, now time.Time, lease time.Duration) {
	if !l.since.IsZero() {
		l.heard[node] = now
		l.NextCheck = unit.Earlier(l.NextCheck, now.Add(Silence(lease)))
	}
}

// Forget is for a node that has been removed.
func (l *Monitor) Forget(node work.NodeName) { delete(l.heard, node) }

// Shift keeps every silence as long as it really was, when the time has jumped forward.
func (l *Monitor) Shift(now time.Time, by time.Duration) {
	l.since, l.skipped, l.jumpedAt = l.since.Add(by), l.skipped+by, now
	for node, heard := range l.heard {
		l.heard[node] = heard.Add(by)
	}
}

// AwaitsNode reports whether a node has yet to report to this leader.
func (l *Monitor) AwaitsNode(node work.NodeName) bool {
	return !l.since.IsZero() && l.heard[node].IsZero()
}

// Awaits returns until when the first report of one of an attempt's nodes is still expected since
// the takeover. It is the zero time if all have reported.
func (l *Monitor) Awaits(a *cluster.Attempt, lease time.Duration) time.Time {
	if !slices.ContainsFunc(a.Slots, func(s work.Slot) bool { return l.AwaitsNode(s.Node) }) {
		return time.Time{}
	}
	return l.since.Add(Silence(lease))
}

// Silence returns how long a node may be silent and still be given work.
func Silence(lease time.Duration) time.Duration { return min(maxSilence, lease/2) }

// LastHeartbeat errs on the early side, since jobs are charged up to it.
func (l *Monitor) LastHeartbeat(n *cluster.Node) time.Time {
	if heard, ok := l.heard[n.Node]; ok {
		return heard
	}
	if n.State != cluster.Ready {
		return n.LastHeartbeat
	}
	return unit.Earlier(l.before, l.since)
}

// QuietSince returns when a node was last heard, or when this leader took over if that is later.
func (l *Monitor) QuietSince(node work.NodeName) time.Time { return unit.Later(l.heard[node], l.since) }

// ListeningSince returns when this leader took over, or when the clock last jumped if that is later.
func (l *Monitor) ListeningSince() time.Time { return unit.Later(l.since, l.jumpedAt) }

// Skipped returns how far the clock has jumped in all since this leader took over.
func (l *Monitor) Skipped() time.Duration { return l.skipped }
