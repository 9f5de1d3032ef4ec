package explain

import (
	"fmt"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
	"github.com/ebb-scheduler/ebb/services/placement/internal/scheduler/planner"
)

// A trial is the decision for one job, and why a round would not act on it, if it would not.
type trial struct {
	planner.Decision
	// yields names the job that goes first, in a sentence.
	yields string
}

// trial decides for a job out of turn, and then allows for those whose turn comes before.
func (x *Explainer) trial(j policy.Waiting) trial {
	if x.planner.Policy.Weigh != nil {
		return x.weighedTrial(j)
	}
	t := trial{Decision: x.planner.Decide(j)}
	if aged := x.agedBefore(j); aged != nil {
		t.yields = fmt.Sprintf(
			"GPUs that become free under its budget's limit are kept for job %d, which has waited a long time",
			aged.ID)
		return t
	}
	if t.Plan == nil {
		return t
	}
	if first := x.blockerInLine(j); first != nil {
		t.yields = fmt.Sprintf("there is room, but jobs start in order, and job %d must wait", first.ID)
	} else if q := x.State.Queues.For(j.Job); q != nil && q.Head().Turn.Compare(j.Turn) < 0 {
		t.yields = fmt.Sprintf("there is room, but the same user's job %d asks for the same resources and goes first",
			q.Head().ID)
	} else if at := x.planner.Policy.NextBackfill(x.Now); at.After(x.Now) && x.passesAnother(j) {
		t.yields = "there is room, but an earlier job is still waiting, and backfill next runs in " + x.until(at)
	}
	return t
}

func (x *Explainer) weighedTrial(j policy.Waiting) (t trial) {
	if x.planner.HeldBack(j.Job, &t.Decision) {
		return t
	}
	t.Admitted = slices.DeleteFunc(slices.Clone(x.State.Pools()), func(pool *cluster.Pool) bool {
		return !pool.Suits(j.Shape) || !x.State.Spending.Affords(j.Job, pool)
	})
	switch chance := x.planner.Policy.Weigh(x.Now, j.Job); {
	case chance.Start.Slots != nil:
		t.Plan, t.Pool, t.Idle = &fit.Plan{Slots: chance.Start.Slots}, chance.Start.Pool, true
	case chance.Delays != nil:
		t.yields = fmt.Sprintf(
			"there is room, but it is expected to run for %s, and would delay job %d, which is expected to start in %s",
			unit.FormatDuration(chance.Runs.Round(time.Second)), chance.Delays.ID, x.until(x.Now.Add(chance.DueIn)))
	}
	return t
}

// agedBefore returns the job that is tried before this one and has a claim on its limit, or nil.
func (x *Explainer) agedBefore(j policy.Waiting) *cluster.Job {
	return x.limitWaits.Blocker(j.Job, func(aged *cluster.Job) bool {
		return aged.Queued() && x.State.Spending.Short(aged) == nil && x.planner.Compare(x.planner.Waiting(aged), j) < 0
	})
}

// blockerInLine returns the earlier job that closes this one's pool under fcfs, or nil.
// One that waits for its budget's limit closes none.
func (x *Explainer) blockerInLine(j policy.Waiting) *cluster.Job {
	if !x.planner.Policy.InLine {
		return nil
	}
	lineup := policy.NewLineup(&x.planner.Policy)
	lineup.Add(j)
	for _, q := range x.State.Queues.All() {
		if head := q.Head(); head != j.Job {
			lineup.Add(policy.Waiting{Job: head})
		}
	}
	var closed planner.Decision
	for first, _ := lineup.Next(); first.Job != j.Job; first, _ = lineup.Next() {
		if slices.Contains(closed.Admitted, first.Pool) || first.Limited() {
			continue
		}
		x.planner.Admit(first, &closed)
		if slices.Contains(closed.Admitted, j.Pool) {
			return first.Job
		}
	}
	return nil
}

// passesAnother reports whether a job that is tried before this one finds no room.
func (x *Explainer) passesAnother(j policy.Waiting) bool {
	return slices.ContainsFunc(x.State.Queues.All(), func(q *cluster.Queue) bool {
		head := x.planner.Waiting(q.Head())
		head.Due = x.planner.IsDue(head.PlannedStart)
		if head.Job == j.Job || x.planner.Compare(head, j) > 0 {
			return false
		}
		d := x.planner.Decide(head)
		return d.Plan == nil && len(d.Admitted) > 0
	})
}
