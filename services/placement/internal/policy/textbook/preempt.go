package textbook

import (
	"cmp"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
)

// preempt is a round of srpt or serverfilling. They choose who runs only when a job has arrived or
// ended. At other times, as when a victim is back in the queue, jobs merely take what is idle.
func (s *scheduler) preempt(now time.Time) []policy.Start {
	if len(s.waiting.entries) == 0 {
		return nil
	}
	b := newBoard(s.state)
	switch {
	case !s.MayPreempt:
	case s.name == config.SRPT:
		s.shortestFirst(b, now)
		return b.starts()
	default:
		for _, pool := range idlestFirst(s.state.Pools()) {
			s.fillPool(b, pool, now)
		}
	}
	w := s.waiting.walk()
	for e, ok := w.next(); ok; e, ok = w.next() {
		if b.seated[e.Job] != nil || b.seatAnywhere(e.Job) {
			w.follow(e)
		}
	}
	return b.starts()
}

// shortestFirst is srpt: all jobs, running or not, go by their remaining time, and each that fits is taken.
func (s *scheduler) shortestFirst(b *board, now time.Time) {
	running := map[*cluster.Pool][]entry{}
	displace := func(e entry) bool {
		return slices.ContainsFunc(s.state.Pools(), func(pool *cluster.Pool) bool {
			if !suits(e.Job, pool) {
				return false
			}
			if running[pool] == nil {
				running[pool] = s.running(pool, now)
			}
			ahead, _ := slices.BinarySearchFunc(running[pool], e, entry.compare)
			return b.seat(e.Job, pool, running[pool][ahead:])
		})
	}
	w := s.waiting.walk()
	for e, ok := w.next(); ok; e, ok = w.next() {
		if b.seatAnywhere(e.Job) || displace(e) {
			w.follow(e)
		}
	}
}

// fillPool is serverfilling: in srpt's order, it cuts the shortest prefix that needs the whole pool,
// and takes the largest of that first.
func (s *scheduler) fillPool(b *board, pool *cluster.Pool, now time.Time) {
	var prefix []entry
	var needed unit.GPUs
	running, w := s.running(pool, now), s.waiting.walk()
	for e, waits := w.next(); needed < pool.Capacity && (waits || len(running) > 0); {
		switch {
		case !waits || (len(running) > 0 && running[0].compare(e) < 0):
			prefix, needed, running = append(prefix, running[0]), needed+running[0].GPUs(), running[1:]
			continue
		case b.seated[e.Job] != nil:
			w.follow(e)
		case suits(e.Job, pool) && b.withinLimits(e.Job):
			prefix, needed = append(prefix, e), needed+e.GPUs()
			w.follow(e)
		}
		e, waits = w.next()
	}
	slices.SortStableFunc(prefix, func(a, b entry) int { return cmp.Compare(b.GPUs(), a.GPUs()) })

	behind := append(slices.DeleteFunc(slices.Clone(prefix), func(e entry) bool { return e.Queued() }), running...)
	for _, e := range prefix {
		if e.Queued() {
			b.seat(e.Job, pool, behind)
		} else {
			behind = behind[1:]
		}
	}
}

// idlestFirst is the order in which pools get their pick of the jobs that take any model.
func idlestFirst(pools []*cluster.Pool) []*cluster.Pool {
	idle := func(pool *cluster.Pool) (devices int) {
		for _, cell := range pool.Cells() {
			devices += cell.Count * cell.Free
		}
		return devices
	}
	return slices.SortedStableFunc(slices.Values(pools), func(a, b *cluster.Pool) int {
		return cmp.Compare(idle(b), idle(a))
	})
}
