// Package fleet keeps track of nodes as they join and leave the cluster. It also tracks their heartbeats, their leases
// and the health of their GPUs.
package fleet

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/attempts"
	"github.com/ebb-scheduler/ebb/services/placement/internal/claims"
	"github.com/ebb-scheduler/ebb/services/placement/internal/commit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fleet/liveness"
)

// Fleet is the part of placement that hears the nodes. A new leader learns its state again from them.
type Fleet struct {
	*commit.Builder
	liveness  *liveness.Monitor
	attempts  *attempts.Tracker
	deadlines *attempts.Deadlines
	claims    *claims.Claims

	// mended are the GPUs that are faulty in the log, but were not in their node's last report.
	mended map[work.NodeName][]work.GPU
	// shortened are the nodes that have given up a maintenance lease, until the log says so.
	shortened []work.NodeName
	// awaited is the index of the node at which AwaitsNodes begins.
	awaited int
}

// New returns a fleet that has heard no node.
func New(b *commit.Builder, m *liveness.Monitor, t *attempts.Tracker, d *attempts.Deadlines, c *claims.Claims) *Fleet {
	return &Fleet{Builder: b, liveness: m, attempts: t, deadlines: d, claims: c, mended: map[work.NodeName][]work.GPU{}}
}

// Lead gives every node a whole lease from now. sampledAt is the time of the last sample of
// demand, when no ready node had been silent for long.
func (f *Fleet) Lead(sampledAt time.Time) {
	var before time.Time
	if !sampledAt.IsZero() {
		before = sampledAt.Add(-liveness.Silence(f.State.Config.Nodes.Lease))
	}
	f.liveness.Begin(f.Now, before)
	f.shortened = nil
}

// AwaitsNodes reports whether a ready node has yet to report to this leader.
func (f *Fleet) AwaitsNodes() bool {
	// It is asked after every heartbeat, so the search goes on from the node that it found last.
	nodes := f.State.Nodes()
	for range nodes {
		f.awaited %= len(nodes)
		if n := nodes[f.awaited]; n.State == cluster.Ready && f.liveness.AwaitsNode(n.Node) {
			return true
		}
		f.awaited++
	}
	return false
}

// Apply folds an event, after the cluster's state has.
func (f *Fleet) Apply(at time.Time, e event.Event) {
	switch e := e.(type) {
	case event.ConfigApplied:
		f.liveness.NextCheck = at
	case event.NodeRemoved:
		delete(f.mended, e.Node)
		f.liveness.Forget(e.Node)
		f.shortened = slices.DeleteFunc(f.shortened, func(name work.NodeName) bool { return name == e.Node })
	case event.LeasesExtended:
		f.shortened = nil
	}
}

// Due returns when CheckSilence next has something to do, or the zero time.
func (f *Fleet) Due() time.Time { return f.liveness.Due() }
