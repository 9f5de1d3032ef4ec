package scheduler

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
)

// round runs the cheapest kind of round that covers what has changed.
func (s *Scheduler) round() {
	switch {
	case s.planner.Policy.Scheduler != nil:
		s.sweep, s.roundAt = nil, time.Time{}
		s.customRound()
		return
	case s.needsFullRound:
		s.beginSweep()
	case s.backlog.deep():
		s.quickRound()
	default: // A submission frees nothing, so the jobs that were waiting before need not be tried again.
		if s.canKeepCache() {
			s.planner.Cache = s.roundCache
			s.planner.Cache.Advance(s.Now)
		} else {
			s.clearCache()
		}
		s.limitWaits, _ = s.tryInTurn(s.takeArrivals(), AnyJob)
	}
	unfinished := s.CommitFull()
	if s.sweep != nil {
		s.continueSweep()
		unfinished = unfinished || (s.sweep == nil && s.CommitFull())
	}
	s.needsFullRound, s.roundAt, s.roundCache = unfinished, s.Now, s.planner.Cache
	if s.backlog.deep() {
		s.nextRound = s.backlog.since.Add(fullRoundEvery)
	}
}

func (s *Scheduler) clearCache() {
	clear(s.planner.Cache)
	s.cacheAt = s.Now
}

// A pass tries queues in the policy's order. When the head of one must wait, so must the rest of that queue.
type pass struct {
	lineup *policy.Lineup
	stuck  obstacles
}

func (s *Scheduler) newPass() pass { return pass{lineup: policy.NewLineup(&s.planner.Policy)} }

func (s *Scheduler) lineUp(p *pass, head *cluster.Job) {
	w := s.planner.Waiting(head)
	w.Due = s.planner.IsDue(head.PlannedStart)
	p.lineup.Add(w)
}

// tryInTurn tries the heads of some queues, if they are worth it when their turn comes.
func (s *Scheduler) tryInTurn(heads []*cluster.Job, worth func(*cluster.Job) bool) (_ LimitWaits, started bool) {
	if len(heads) == 0 {
		return nil, false
	}
	p := s.newPass()
	for _, j := range heads {
		s.lineUp(&p, j)
	}
	for j, ok := p.lineup.Next(); ok && !s.CommitFull(); j, ok = p.lineup.Next() {
		if worth(j.Job) && s.takeTurn(&p, j) {
			started = true
		}
	}
	return p.stuck.limits, started
}

// takeTurn tries a job, and reports whether it got its GPUs. If so, the next job of its queue joins the lineup.
func (s *Scheduler) takeTurn(p *pass, j policy.Waiting) bool {
	if j.AsDebug && !s.planner.GoesFirst(j.Job) { // the allowance has run out in this round
		p.lineup.Add(s.planner.Waiting(j.Job))
		return false
	}
	queue := j.Queue()
	if !s.try(j, &p.stuck) {
		s.backlog.note(j)
		return false
	}
	// With a hold, its victims' teams may stand better now.
	if policy := &s.planner.Policy; policy.ByStanding(j.Class) || policy.OrderFollowsUse || j.Hold != nil {
		p.lineup.Reorder()
	}
	if queue.Len() > 0 {
		p.lineup.Add(s.planner.Waiting(queue.Head()))
	}
	return true
}

func (s *Scheduler) arrive(j *cluster.Job) {
	inOrder := s.planner.Policy.InLine || s.planner.Policy.BackfillEvery > 0
	s.needsFullRound = s.needsFullRound || inOrder || (len(s.limitWaits) > 0 && !s.backlog.deep())
	if !s.needsFullRound {
		s.arrivals = append(s.arrivals, j)
	}
}

// takeArrivals returns those that are the heads of their queues.
func (s *Scheduler) takeArrivals() (heads []*cluster.Job) {
	heads, s.arrivals = s.arrivals, nil
	return slices.DeleteFunc(heads, notHead)
}

func notHead(j *cluster.Job) bool { return !j.Queued() || j.Queue().Head() != j }

// try gives a job its GPUs and reports that, or else notes what stands in its way.
func (s *Scheduler) try(j policy.Waiting, stuck *obstacles) bool {
	if slices.Contains(stuck.pools, j.Pool) || stuck.limits.on(j.Job).blocker(j.Job) != nil {
		return false
	}
	ordinary := j.Class == work.Budgeted && !j.AsDebug && j.PlannedStart == nil
	if ordinary && stuck.noRoom.covers(j.Job, s.planner.TrustedRun) {
		return false
	}
	d := s.planner.Decide(j)
	if d.Plan != nil {
		if at := s.planner.Policy.NextBackfill(s.Now); stuck.blocked && at.After(s.Now) {
			s.nextRound = unit.Earlier(s.nextRound, at)
			return false
		}
		if s.endPatienceBefore(j, d.Plan) { // the next round begins with those that waited behind that job
			s.nextRound, stuck.pools = s.Now, s.State.Pools()
			return false
		}
		s.carryOut(j, d)
		return true
	}
	stuck.blocked = stuck.blocked || len(d.Admitted) > 0
	s.nextRound = unit.Earlier(s.nextRound, d.RetryAt)
	if d.Patience != nil {
		s.wait(j, *d.Patience)
		return false
	}
	if s.planner.Policy.InLine {
		stuck.pools = append(stuck.pools, d.Admitted...)
	}
	if ordinary && !d.PricedOut && d.Limiting == nil && s.State.Avoided(j.Job) == "" {
		stuck.noRoom.add(j.Job)
	}
	if d.Limiting != nil && j.Aged {
		stuck.limits.add(limitWait{d.Limiting, j.Job})
	}
	if !s.quick && s.startPlanner.tend(j, d) {
		s.nextRound = s.Now
	}
	return false
}

// nextRelief returns when time alone may make a job affordable.
func (s *Scheduler) nextRelief() time.Time {
	if len(s.State.Spending.CappedBudgets()) == 0 {
		return time.Time{}
	}
	return unit.Earlier(s.State.Spending.Renewal().UTC(), s.State.Config.Prices.NextChange(s.Now))
}

// AnyJob is the filter that leaves out no job.
func AnyJob(*cluster.Job) bool { return true }
