package scheduler

import (
	"cmp"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

const (
	// Of each order of queues, a quick round tries the first few that could use the freed nodes,
	// and looks so far for them.
	quickTries = 4
	quickDepth = 512
)

// quickRound tries the jobs that have arrived, and offers the freed nodes to those that are
// first in line: owners while any starts, and then the rest. It makes and moves no planned start.
func (s *Scheduler) quickRound() {
	s.planner.Cache = s.backlog.cache
	if len(s.arrivals)+len(s.backlog.freed) == 0 {
		return
	}
	s.quick, s.planner.OnlyNodes = true, s.backlog.freedIn
	defer func() { s.quick, s.planner.OnlyNodes, s.backlog.freed = false, nil, nil }()
	s.tendClaims()
	s.planner.Cache.Advance(s.Now)
	arrivals := s.takeArrivals()
	for _, j := range arrivals {
		if !s.sweep.passed(j) {
			s.sweep.heads = append(s.sweep.heads, j)
		}
	}
	if len(arrivals) > 0 {
		s.tryInTurn(s.withAgedJobs(append(arrivals, s.firstOwners()...)), s.sweep.passed)
	}
	worth := func(j *cluster.Job) bool {
		return s.sweep.passed(j) && (limited(j.Queue()) || s.gaps().suit(j.Queue()))
	}
	for _, first := range [...]func() []*cluster.Job{s.firstOwners, s.firstOthers} {
		for again := len(s.backlog.freed) > 0; again; {
			_, again = s.tryInTurn(s.withAgedJobs(first()), worth)
		}
	}
}

// holders returns the jobs for which freed nodes are kept. One that is due has all its nodes looked at.
func (s *Scheduler) holders() (jobs []*cluster.Job) {
	for _, n := range s.backlog.freed {
		if r := n.Planned; s.planner.IsDue(r) {
			jobs = append(jobs, r.Job)
			for _, kept := range r.KeptNodes {
				s.backlog.freed = with(s.backlog.freed, s.State.Node(kept.Node))
			}
		}
	}
	return jobs
}

// firstOwners returns the hp and budgeted heads that have the best right to the freed nodes, and
// any that need no GPU.
func (s *Scheduler) firstOwners() []*cluster.Job {
	if len(s.backlog.freed) == 0 {
		return nil
	}
	heads, gaps := s.holders(), s.gaps()
	heads = append(heads, gaps.takers(slices.Values(s.backlog.withoutGPUs))...)
	if gaps.openTo(work.HP) {
		heads = append(heads, gaps.takers(slices.Values(s.backlog.hp))...)
	}
	if gaps.openTo(work.Budgeted) {
		heads = slices.Concat(heads, gaps.takers(slices.Values(s.backlog.debug)), s.bestPlaced(gaps, work.Budgeted))
	}
	return heads
}

// firstOthers does the same for spot and unallocated jobs.
func (s *Scheduler) firstOthers() (heads []*cluster.Job) {
	gaps := s.gaps()
	if gaps.openTo(work.Spot) {
		heads = gaps.takers(slices.Values(s.backlog.spot))
	}
	if gaps.openTo(work.Unallocated) {
		heads = append(heads, s.bestPlaced(gaps, work.Unallocated)...)
	}
	return heads
}

func (s *Scheduler) bestPlaced(gaps gaps, class work.Class) (heads []*cluster.Job) {
	for _, home := range s.State.Pools() {
		if slices.Contains(s.backlog.sharedHomes, home) || len(s.backlog.freedIn(home)) > 0 {
			heads = append(heads, gaps.takers(s.planner.Standings(home, class).Queues())...)
		}
	}
	return heads
}

// withAgedJobs adds the aged jobs that some must not pass, and returns each head once.
func (s *Scheduler) withAgedJobs(jobs []*cluster.Job) []*cluster.Job {
	var organizations []*cluster.Budget
	for _, j := range jobs {
		if waits := s.limitWaits.on(j); len(waits) > 0 && !slices.Contains(organizations, j.Payer.Root()) {
			organizations = append(organizations, j.Payer.Root())
			for _, wait := range waits {
				jobs = append(jobs, wait.job)
			}
		}
	}
	slices.SortFunc(jobs, func(a, b *cluster.Job) int { return cmp.Compare(a.ID, b.ID) })
	return slices.DeleteFunc(slices.Compact(jobs), notHead)
}
