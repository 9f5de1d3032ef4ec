package cluster

import (
	"cmp"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// limitedQueues track the owners' queues that may not all be demand: those under a limit, and those too
// large for the nodes that are ready. No limit spans organizations, so a change to a job has only
// its own organization's counted again.
type limitedQueues struct {
	listed bool // whether every organization has its list of such queues
	stale  []*Budget
}

// ownLimitedQueues is an organization's part of that.
type ownLimitedQueues struct {
	queues []*Queue
	stale  bool
}

// forgetLimitedQueues follows a change to nodes or budgets, which may bear on any queue.
func (s *State) forgetLimitedQueues() { s.limitedQueues = limitedQueues{} }

func (q *Queue) tooLarge() bool { return q.home.ReadyCouldHold(q.Shape) < q.Workers }

func (s *State) trackIfLimited(q *Queue) {
	q.tracked = s.listed && q.Class.Owner() && q.Worker.GPUs > 0 && (q.Payer().limited(q.Class) || q.tooLarge())
	if q.tracked {
		org := q.Payer().Root()
		org.queues = append(org.queues, q)
		s.markStale(org)
	}
}

func (q *Queue) untrack() {
	if org := q.Payer().Root(); q.tracked {
		org.queues = without(org.queues, q)
	}
}

func (s *State) markStale(org *Budget) {
	if s.listed && len(org.queues) > 0 && !org.stale {
		org.stale, s.stale = true, append(s.stale, org)
	}
}

// updateWithheldDemand brings what every pool withholds from its demand up to date.
func (s *State) updateWithheldDemand() {
	if !s.listed {
		s.listLimitedQueues()
	}
	for _, b := range s.capped { // what is left of a spending limit changes with time alone
		s.markStale(b.Root())
	}
	for _, org := range s.stale {
		s.withhold(org)
		org.stale = false
	}
	s.stale = s.stale[:0]
}

func (s *State) listLimitedQueues() {
	for _, b := range s.budgets {
		b.ownLimitedQueues = ownLimitedQueues{}
	}
	for _, p := range s.pools {
		p.withheld = nil
	}
	s.listed = true
	for _, q := range s.queues {
		s.trackIfLimited(q)
	}
}

// withhold counts an organization's waiting jobs that could not run. What is left of each limit
// goes to the oldest queues, in whichever pool they wait.
func (s *State) withhold(org *Budget) {
	for _, p := range s.pools {
		if int(org.ID) < len(p.withheld) {
			p.withheld[org.ID] = 0
		}
	}
	slices.SortFunc(org.queues, func(a, b *Queue) int { return cmp.Compare(a.Head().ID, b.Head().ID) })
	taken := map[*Budget]allotment{}
	for _, q := range org.queues {
		waiting := unit.GPUs(q.Len())
		if !q.tooLarge() {
			waiting -= s.allot(q, taken)
		}
		for len(q.home.withheld) <= int(org.ID) {
			q.home.withheld = append(q.home.withheld, 0)
		}
		q.home.withheld[org.ID] += waiting * q.GPUs()
	}
}

// An allotment is what older queues have taken of a budget's limits.
type allotment struct {
	gpus, hp unit.GPUs
	staked   money.Micros
}

// allot returns how many of a queue's jobs the limits have room for, and takes that room.
func (s *State) allot(q *Queue, taken map[*Budget]allotment) (allowed unit.GPUs) {
	var stake money.Micros
	if q.Payer().Capped() {
		stake = s.LeastStake(&q.Head().Spec)
	}
	allowed = unit.GPUs(q.Len())
	for b := range q.Payer().Lineage() {
		spare := b.GPULimit - b.InUse - taken[b].gpus
		if q.Class == work.HP {
			spare = min(spare, b.HPLimit-b.HP-taken[b].hp)
		}
		allowed = min(allowed, max(0, spare)/q.GPUs())
		if stake > 0 {
			allowed = min(allowed, unit.GPUs((s.Left(b)-taken[b].staked)/stake))
		}
	}
	for b := range q.Payer().Lineage() {
		t := taken[b]
		t.gpus, t.staked = t.gpus+allowed*q.GPUs(), t.staked+money.Micros(allowed)*stake
		if q.Class == work.HP {
			t.hp += allowed * q.GPUs()
		}
		taken[b] = t
	}
	return allowed
}
