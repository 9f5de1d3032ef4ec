package metrics

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Snapshot is what a recorder knows that the cluster's state does not. Times are in Unix milliseconds.
type Snapshot struct {
	FirstCommit, LastCommit int64
	Pools                   map[work.Pool]PoolSnapshot
}

// A PoolSnapshot is the part of a Snapshot about one pool.
type PoolSnapshot struct {
	Tallies     map[int64]*Tally // by period
	TalliedTo   int64
	SubmittedAt map[work.JobID]int64 // of the unfinished jobs
	// Nodes are in the order of surveying, which decides the estimate of fragmentation until a survey is done.
	Nodes   []work.NodeName
	Workers []WorkerKind
	Recent  []Submission // oldest first
}

// A WorkerKind is what some recent jobs' workers need, and how many of the pool's nodes that has been tried on.
type WorkerKind struct {
	Need     work.Resources
	Surveyed int
}

// A Submission is a recent job.
type Submission struct {
	Worker int // an index into the pool's Workers
	GPUs   unit.GPUs
}

// Snapshot returns the recorder's facts. It shares their tallies, so it is good until the next commit.
func (r *Recorder) Snapshot() Snapshot {
	s := Snapshot{FirstCommit: int64(r.first), LastCommit: int64(r.now), Pools: map[work.Pool]PoolSnapshot{}}
	saved := map[*pool]PoolSnapshot{}
	for name, p := range r.pools {
		saved[p] = p.snapshot()
		s.Pools[name] = saved[p]
	}
	for name, n := range r.nodes {
		saved[n.pool].Nodes[n.index] = name
	}
	for id, j := range r.jobs {
		saved[j.pool].SubmittedAt[id] = int64(j.submittedAt)
	}
	return s
}

// snapshot leaves the nodes and the jobs for the recorder to fill in.
func (p *pool) snapshot() PoolSnapshot {
	s := PoolSnapshot{
		Tallies: p.tallies, TalliedTo: int64(p.since),
		SubmittedAt: map[work.JobID]int64{}, Nodes: make([]work.NodeName, len(p.space.nodes)),
	}
	for _, w := range p.space.workers {
		s.Workers = append(s.Workers, WorkerKind{w.need, w.surveyed})
	}
	for _, recent := range p.space.recent {
		s.Recent = append(s.Recent, Submission{slices.Index(p.space.workers, recent.worker), recent.gpus})
	}
	return s
}

// Restore fills an empty recorder from a snapshot, and from the cluster's state as of the same commit.
func (r *Recorder) Restore(s Snapshot, state *cluster.State) error {
	r.first, r.now = instant(s.FirstCommit), instant(s.LastCommit)
	for name, saved := range s.Pools {
		if err := r.restorePool(name, saved, state); err != nil {
			return fmt.Errorf("restore the metrics of pool %q: %w", name, err)
		}
	}
	r.changed = nil
	for _, p := range r.pools {
		p.relevel(p.since)
		p.changed = false
		if slices.ContainsFunc(p.space.workers, func(w *worker) bool { return w.surveyed < len(p.space.nodes) }) {
			p.touch()
		}
	}
	return nil
}

func (r *Recorder) restorePool(name work.Pool, s PoolSnapshot, state *cluster.State) error {
	p := r.pool(name)
	p.since = instant(s.TalliedTo)
	maps.Copy(p.tallies, s.Tallies)
	for _, node := range s.Nodes {
		if n := state.Node(node); n == nil || n.Pool != name {
			return fmt.Errorf("it has no node %s", node)
		}
		r.look(node, state)
	}
	for id, at := range s.SubmittedAt {
		live := state.Job(id)
		if live == nil {
			return fmt.Errorf("there is no job %d", id)
		}
		r.jobs[id] = &job{
			submittedAt: instant(at), pool: p, started: live.HasStarted, placed: live.Attempt != nil, ran: live.Ran,
		}
		r.refile(r.jobs[id], live)
	}
	return p.space.restore(s.Workers, s.Recent)
}

// restore needs the nodes to have been added.
func (s *space) restore(kinds []WorkerKind, recent []Submission) error {
	for _, kind := range kinds {
		if kind.Surveyed > len(s.nodes) {
			return fmt.Errorf("%d of its %d nodes are surveyed", kind.Surveyed, len(s.nodes))
		}
		w := &worker{need: kind.Need}
		w.survey(s.nodes[:kind.Surveyed])
		s.workers = append(s.workers, w)
	}
	for _, job := range recent {
		if job.Worker >= len(s.workers) {
			return fmt.Errorf("there is no kind of worker %d", job.Worker)
		}
		s.workers[job.Worker].asked += job.GPUs
		s.recent = append(s.recent, submission{s.workers[job.Worker], job.GPUs})
	}
	return nil
}
