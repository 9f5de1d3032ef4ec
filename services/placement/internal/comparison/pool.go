package comparison

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/cluster"
)

// usable leaves a node alone from the moment that a drain is ordered: an estimate is no promise to
// be gone in time.
func usable(n *cluster.Node) bool { return n.TakesWork() && n.Drain == nil }

// suits reports whether a job could run in a pool, if that were empty.
func suits(j *cluster.Job, pool *cluster.Pool) bool {
	return j.Accepts(pool.Name) && pool.ReadyCouldHold(j.Worker) >= j.Workers
}

func holds(n *cluster.Node, room *cluster.Room, j *cluster.Job) int {
	if !usable(n) {
		return 0
	}
	return room.Fits(j.Worker.On(n.Size))
}

// running returns the pool's jobs that have not been told to stop, by their remaining time.
func (s *Scheduler) running(pool *cluster.Pool, now time.Time) (jobs []entry) {
	for _, n := range pool.Nodes {
		for _, a := range n.Attempts {
			if a.Stop == nil && a.Slots[0].Node == n.Node {
				jobs = append(jobs, entry{Job: a.Job, rank: s.remaining(a.Job, now)})
			}
		}
	}
	slices.SortFunc(jobs, entry.compare)
	return jobs
}
