package core

import (
	"fmt"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
)

// A trial is the decision for one job, and why a round would not act on it, if it would not.
type trial struct {
	decision
	// yields names the job that goes first, in a sentence.
	yields string
}

// trial decides for a job out of turn, and then allows for those whose turn comes before.
func (c *Core) trial(j policy.Waiting) trial {
	if c.state.Config.Policy == config.EASY {
		return c.trialOfEasy(j)
	}
	t := trial{decision: c.decide(j)}
	if aged := c.agedBefore(j); aged != nil {
		t.yields = fmt.Sprintf("what comes free of its budget's limit is kept for job %d, which has waited long", aged.ID)
		return t
	}
	if t.plan == nil {
		return t
	}
	if first := c.blockerInLine(j); first != nil {
		t.yields = fmt.Sprintf("there is room, but jobs start in order, and job %d must wait", first.ID)
	} else if q := c.state.QueueFor(j.Job); q != nil && q.Head().Turn.Compare(j.Turn) < 0 {
		t.yields = fmt.Sprintf("there is room, but its user's job %d asks for the same, and goes first", q.Head().ID)
	}
	return t
}

func (c *Core) trialOfEasy(j policy.Waiting) (t trial) {
	if c.heldBack(j.Job, &t.decision) {
		return t
	}
	t.admitted = slices.DeleteFunc(slices.Clone(c.state.Pools()), func(pool *cluster.Pool) bool { return !pool.Suits(j.Shape) || !c.state.Affords(j.Job, pool) })
	switch chance := c.comparison.Weigh(c.now, j.Job); {
	case chance.Start.Slots != nil:
		t.plan, t.pool, t.idle = &fit.Plan{Slots: chance.Start.Slots}, chance.Start.Pool, true
	case chance.Delays != nil:
		t.yields = fmt.Sprintf("there is room, but it is expected to run for %s, and would delay job %d, which is expected to start in %s",
			unit.FormatDuration(chance.Runs.Round(time.Second)), chance.Delays.ID, c.until(c.now.Add(chance.DueIn)))
	}
	return t
}

// agedBefore returns the job that is tried before this one and has a claim on its limit, or nil.
func (c *Core) agedBefore(j policy.Waiting) *cluster.Job {
	return slices.DeleteFunc(slices.Clone(c.limitClaims.on(j.Job)), func(claim claimOnLimit) bool {
		return !claim.job.Queued() || c.state.Short(claim.job) != nil || c.compare(c.waiting(claim.job), j) >= 0
	}).blocker(j.Job)
}

// blockerInLine returns the earlier job that closes this one's pool under fcfs, or nil.
// One that waits for its budget's limit closes none.
func (c *Core) blockerInLine(j policy.Waiting) *cluster.Job {
	if !c.policy.InLine {
		return nil
	}
	lineup := policy.NewLineup(&c.policy)
	lineup.Add(j)
	for _, q := range c.state.Queues() {
		if head := q.Head(); head != j.Job {
			lineup.Add(policy.Waiting{Job: head})
		}
	}
	var closed decision
	for first, _ := lineup.Next(); first.Job != j.Job; first, _ = lineup.Next() {
		if slices.Contains(closed.admitted, first.Pool) || first.Payer.Limiting(first.Shape) != nil {
			continue
		}
		if c.admit(first, &closed); slices.Contains(closed.admitted, j.Pool) {
			return first.Job
		}
	}
	return nil
}
