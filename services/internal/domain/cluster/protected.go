package cluster

import (
	"math"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A protectedCount remembers what ProtectedGPUs found, and the Unix nanoseconds between which that holds.
type protectedCount struct {
	from, until    int64
	budgeted, spot unit.GPUs
}

// ProtectedGPUs returns the GPUs of the attempts that have started, are staying and are protected. A
// search of a large pool would otherwise spend its time fetching every attempt from memory.
func (n *Node) ProtectedGPUs(now time.Time) (budgeted, spot unit.GPUs) {
	if at := now.UnixNano(); at < n.protectedCount.from || at >= n.protectedCount.until {
		n.protectedCount = n.countProtected(now)
	}
	return n.protectedCount.budgeted, n.protectedCount.spot
}

func (n *Node) countProtected(now time.Time) protectedCount {
	s := protectedCount{from: now.UnixNano(), until: math.MaxInt64}
	for _, a := range n.Attempts {
		if a.Stop != nil || a.Job.Class == work.HP || !a.Protected(now) {
			continue
		}
		if !a.Started() { // the node is not told when it does
			s.until = s.from
			continue
		}
		s.until = min(s.until, a.ProtectedUntil(now).UnixNano())
		if a.Job.Class == work.Spot {
			s.spot += a.GPUsOn(n.Node)
		} else {
			s.budgeted += a.GPUsOn(n.Node)
		}
	}
	return s
}
