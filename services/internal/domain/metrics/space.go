package metrics

import (
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

const (
	// recentJobs is how many of a pool's latest submissions say what its workers are like.
	recentJobs = 256
	// surveyPace is how many nodes a new kind of worker is tried on in each commit.
	surveyPace = 256
)

// A space is a pool's idle GPUs, and what use they are to the workers lately submitted.
type space struct {
	nodes   []*node
	idle    unit.GPUs
	recent  []submission // oldest first
	workers []*worker    // each kind in recent
}

// A node is what was idle on one when it was last looked at.
type node struct {
	pool   *pool
	index  int // in space.nodes
	readIn int // which commit
	size   work.Resources
	room   cluster.Room
	idle   unit.GPUs // none unless it takes work
}

type submission struct {
	worker *worker
	gpus   unit.GPUs
}

// A worker is one kind, with running totals over the first so many nodes. Those are all of them,
// unless it is new to a large pool.
type worker struct {
	need           work.Resources
	asked          unit.GPUs // by the recent jobs
	surveyed       int
	idle, unusable unit.GPUs
}

// unusable returns the idle GPUs that could not go to a worker: all if it does not fit here, and
// otherwise those on devices that are too full for it.
func (n *node) unusable(need work.Resources) (gpus unit.GPUs) {
	if need.GPUs > n.idle || n.room.Fits(need.On(n.size)) == 0 {
		return n.idle
	}
	for _, free := range n.room.Devices {
		if free < min(need.GPUs, unit.GPU) {
			gpus += max(0, free)
		}
	}
	return gpus
}

func (w *worker) count(n *node, sign unit.GPUs) {
	w.idle += sign * n.idle
	w.unusable += sign * n.unusable(w.need)
}

// survey adds the next nodes to the running totals.
func (w *worker) survey(next []*node) {
	for _, n := range next {
		if n.idle > 0 {
			w.count(n, +1)
		}
	}
	w.surveyed += len(next)
}

// count adds a node to the running totals, or with -1 takes it out.
func (s *space) count(n *node, sign unit.GPUs) {
	if n.idle == 0 {
		return
	}
	s.idle += sign * n.idle
	for _, w := range s.workers {
		if n.index < w.surveyed {
			w.count(n, sign)
		}
	}
}

// add takes in a node on which nothing is idle yet.
func (s *space) add(n *node) { n.index, s.nodes = len(s.nodes), append(s.nodes, n) }

// remove is for a node that has left, or come back with GPUs of another model, which is rare enough
// for every survey to begin again.
func (s *space) remove(n *node) {
	last := s.nodes[len(s.nodes)-1]
	s.nodes[n.index], last.index = last, n.index
	s.nodes, s.idle = s.nodes[:len(s.nodes)-1], s.idle-n.idle
	for _, w := range s.workers {
		*w = worker{need: w.need, asked: w.asked}
	}
}

func (s *space) update(n *node, now *cluster.Node) {
	s.count(n, -1)
	n.room.CopyFrom(&now.Now)
	n.size, n.idle = now.Size, 0
	if now.TakesWork() {
		n.idle = n.room.GPUs()
	}
	s.count(n, +1)
}

// expect takes in a submission, and forgets the oldest.
func (s *space) expect(shape work.Shape) {
	if shape.GPUs() == 0 {
		return
	}
	i := slices.IndexFunc(s.workers, func(w *worker) bool { return w.need == shape.Worker })
	if i < 0 {
		i, s.workers = len(s.workers), append(s.workers, &worker{need: shape.Worker})
	}
	s.workers[i].asked += shape.GPUs()
	s.recent = append(s.recent, submission{s.workers[i], shape.GPUs()})
	if len(s.recent) <= recentJobs {
		return
	}
	oldest := s.recent[0]
	s.recent = s.recent[1:]
	oldest.worker.asked -= oldest.gpus
	if oldest.worker.asked == 0 {
		s.workers = slices.DeleteFunc(s.workers, func(w *worker) bool { return w == oldest.worker })
	}
}

// survey tries the new kinds of worker on some more nodes, and reports whether none is left.
func (s *space) survey() (done bool) {
	done = true
	for _, w := range s.workers {
		w.survey(s.nodes[w.surveyed:min(len(s.nodes), w.surveyed+surveyPace)])
		done = done && w.surveyed == len(s.nodes)
	}
	return done
}

// fragmented returns the idle GPUs that a recent worker could not be given, as a mean weighted by
// the GPUs asked for. The nodes that a kind has been tried on stand for the rest.
func (s *space) fragmented() unit.GPUs {
	var asked, refused float64
	for _, w := range s.workers {
		if w.idle > 0 {
			asked += w.asked.Float()
			refused += w.asked.Float() * float64(w.unusable) / float64(w.idle)
		}
	}
	if asked == 0 {
		return 0
	}
	return s.idle.Scale(refused / asked)
}
