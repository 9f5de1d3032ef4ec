package attempts

import (
	"fmt"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// drainNotice returns when a drain next tells an attempt to leave, and from which node.
func (d *Deadlines) drainNotice(a *cluster.Attempt, now time.Time) (at time.Time, from *cluster.Node) {
	for _, slot := range a.Slots {
		if n := d.State.Node(slot.Node); n.Draining() {
			if notice := n.Drain.NoticeAt(a, now); !notice.IsZero() && (at.IsZero() || notice.Before(at)) {
				at, from = notice, n
			}
		}
	}
	return at, from
}

func (d *Deadlines) evictForDrain(a *cluster.Attempt, n *cluster.Node) {
	e := Eviction(d.Now, a, work.ByDrain, fmt.Sprintf("evicted as node %s is draining", n.Node))
	if a.Protected(d.Now) {
		e.Reason = fmt.Sprintf("evicted for the deadline of the drain of node %s", n.Node)
	}
	if !n.Drain.Deadline.IsZero() {
		e.KillAt = unit.Earlier(e.KillAt, unit.Later(d.Now, n.Drain.Deadline))
	}
	d.Emit(e)
}
