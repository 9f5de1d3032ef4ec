package explain

import (
	"slices"
	"sort"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/why"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
)

const listedAhead = 5

// A line is the jobs that would be tried before one, among those that wait for a pool.
type line struct {
	groups []group // in the order of their heads
	others int     // that wait for the pool, ahead or not
}

// A group is the first so many jobs of a queue.
type group struct {
	head policy.Waiting
	jobs int
}

func (x *Explainer) lineOf(j policy.Waiting, pool *cluster.Pool) (l line) {
	own := x.State.Queues.For(j.Job)
	for _, q := range x.State.Queues.All() {
		if q != own && (q.Head().Pool != pool || x.State.Spending.Short(q.Head()) != nil) {
			continue
		}
		l.others += q.Len()
		ahead := sort.Search(q.Len(), func(i int) bool {
			if q == own { // where nothing but the turn counts
				return q.At(i).Turn.Compare(j.Turn) >= 0
			}
			return x.planner.Compare(x.planner.Waiting(q.At(i)), j) >= 0
		})
		if ahead > 0 {
			l.groups = append(l.groups, group{x.planner.Waiting(q.Head()), ahead})
		}
	}
	if j.Queued() {
		l.others--
	}
	slices.SortFunc(l.groups, func(a, b group) int { return x.planner.Compare(a.head, b.head) })
	return l
}

func (x *Explainer) placeIn(l line, pool *cluster.Pool) *why.Place {
	place := &why.Place{Pool: pool.Name, Position: 1, Length: l.others + 1}
	var first []policy.Waiting
	for i, g := range l.groups {
		place.Position += g.jobs
		place.GPUsAhead += g.head.GPUs() * unit.GPUs(g.jobs)
		for k := range min(g.jobs, listedAhead-i) {
			first = append(first, x.planner.Waiting(g.head.Queue().At(k)))
		}
	}
	slices.SortFunc(first, x.planner.Compare)
	for _, j := range first[:min(len(first), listedAhead)] {
		place.Ahead = append(place.Ahead, summary(j.Job))
	}
	return place
}

func summary(j *cluster.Job) why.Job {
	return why.Job{ID: j.ID, Budget: j.Payer.Path, Class: j.Class, GPUs: j.GPUs()}
}
