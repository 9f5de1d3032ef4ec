package fleet

import (
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/claims"
)

// DeclareLost counts a node's workers as gone at once, on the word of an admin who knows that it is dead.
func (f *Fleet) DeclareLost(name work.NodeName, actor string) error {
	n := f.State.Node(name)
	if n == nil {
		return claims.NoSuchNode(name)
	}
	if n.State != cluster.Lost {
		f.claims.ReleaseHolds(n, "was declared lost")
		f.lose(n, actor)
	}
	return nil
}

// Resume ends a node's drain, or calls it off. A GPU whose fault persists stays out of service.
func (f *Fleet) Resume(name work.NodeName, actor string) error {
	n := f.State.Node(name)
	if n == nil {
		return claims.NoSuchNode(name)
	}
	f.recoverGPUs(n)
	if n.Drain != nil {
		f.Emit(event.NodeResumed{Node: name, Actor: actor})
	}
	return nil
}

// RemoveNode takes a node that runs nothing out of the cluster.
func (f *Fleet) RemoveNode(name work.NodeName, actor string) error {
	n := f.State.Node(name)
	switch {
	case n == nil:
		return claims.NoSuchNode(name)
	case len(n.Attempts) > 0:
		return refusal.Unfit.Errorf(
			"node %s still runs job %d; empty it with ebb node drain %[1]s, or if it is dead, run ebb node lost %[1]s",
			name, n.Attempts[0].ID.Job)
	}
	f.claims.ReleaseAll(n, "was removed")
	f.Emit(event.NodeRemoved{Node: name, Actor: actor})
	return nil
}
