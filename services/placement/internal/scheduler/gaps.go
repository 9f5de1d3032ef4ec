package scheduler

import (
	"iter"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/eviction"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A gap is the most that a job of each class could get of a freed node.
type gap struct {
	node *cluster.Node
	gpus [work.Unallocated + 1]unit.GPUs
}

type gaps []gap

func (s *Scheduler) gaps() gaps {
	all := make(gaps, len(s.backlog.freed))
	for i, n := range s.backlog.freed {
		all[i].node = n
		for class := work.HP; class <= work.Unallocated; class++ {
			all[i].gpus[class] = n.Soon.GPUs()
			for _, a := range n.Attempts {
				if eviction.Conceivable(class, a, s.Now) {
					all[i].gpus[class] += a.GPUsOn(n.Node)
				}
			}
		}
	}
	return all
}

func (all gaps) openTo(class work.Class) bool {
	return slices.ContainsFunc(all, func(g gap) bool { return g.gpus[class] > 0 })
}

// suit reports whether a worker of a queue's jobs might fit in one of them.
func (all gaps) suit(q *cluster.Queue) bool {
	return slices.ContainsFunc(all, func(g gap) bool {
		return q.Worker.GPUs <= g.gpus[q.Class] && q.Refuses(&g.node.Inventory) == work.NoMismatch
	})
}

// takers returns the first heads that they suit.
func (all gaps) takers(queues iter.Seq[*cluster.Queue]) (heads []*cluster.Job) {
	depth := 0
	for q := range queues {
		if all.suit(q) && q.Len() > 0 && !limited(q) {
			heads = append(heads, q.Head())
		}
		depth++
		if depth == quickDepth || len(heads) == quickTries {
			break
		}
	}
	return heads
}
