package claims

import (
	"fmt"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/eviction"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/why"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A plannedStart keeps room on some nodes for a waiting job, from a due time that is certain or estimated.
// It lets in work that can leave by then, and jobs that have a better right.
type plannedStart struct{}

// Unaffordable is why the planned start of a job that cannot be paid for is dropped.
const Unaffordable = "a spending limit can no longer pay for it"

func (plannedStart) on(v *View, n *cluster.Node) claim {
	if n.Planned == nil || v.reservation != nil {
		return claim{}
	}
	return claim{
		holder: n.Planned.Job, workers: n.PlannedWorkers,
		expected: (*View).roomWhenDue, admits: (*View).backfills, until: (*View).holderEnds,
	}
}

func (plannedStart) verdict(*View, *cluster.Node) why.Verdict { return why.Planned }

// backfills reports whether the job may use the room that is kept on a node.
// A time that is certain is not staked on an estimate; one that is an estimate itself may be.
func (v *View) backfills(n *cluster.Node) bool {
	j, r := v.job, n.Planned
	if r.Job == j {
		return true
	}
	stays := Stay(j)
	if r.Trusts(j) {
		stays = LongestRun(j)
	}
	if r.Estimated {
		stays = min(stays, v.Planner.TrustedRun(j))
	}
	return stays <= max(0, v.due(r).Sub(v.now)) || Overrides(v.Planner, j, r)
}

// Overrides reports whether a job has a better right to some nodes than their planned start.
func Overrides(p Planner, j *cluster.Job, r *cluster.PlannedStart) bool {
	switch holder := r.Job; {
	case j.Class != holder.Class:
		return j.Class < holder.Class
	case j.SameUser(holder) && j.Priority != holder.Priority:
		return j.Priority > holder.Priority
	case j.SameUser(holder):
		return j.ID < holder.ID && j.Turn.Compare(holder.Turn) < 0
	case !p.ByStanding(j.Class):
		return j.Turn.Compare(holder.Turn) < 0
	}
	tree := p.Standings(r.Pool, j.Class)
	return tree.PlaceOf(j).Displaces(tree.PlaceOf(r.Job))
}

// due returns when a planned start's nodes will be ready. An estimate is made afresh in each round,
// so that a job which ends early does not have its place filled by another.
func (v *View) due(r *cluster.PlannedStart) time.Time {
	if !r.Estimated {
		return r.DueAt
	}
	return v.Planner.ReadyAt(r)
}

func (v *View) holderEnds(n *cluster.Node) time.Time {
	return unit.Later(v.now, v.due(n.Planned)).Add(v.Planner.Left(n.Planned.Job, 0))
}

func (v *View) roomWhenDue(n *cluster.Node) (room cluster.Room) {
	r, holder := n.Planned, *v
	holder.job, holder.Stay = r.Job, Stay(r.Job)
	holder.inLane, holder.knowsLane = r.Job.Class == work.HP, true
	room.CopyFrom(&n.Soon)
	holder.Narrow(n, &room)
	due := unit.Later(v.due(r), v.now)
	for _, d := range v.Departures(n, v.HolderRights(r), r.Estimated, nil) {
		if !d.At.After(due) {
			d.Leave(n, &room)
		}
	}
	return room
}

// HolderRights returns the rights that a planned start gives its job.
func (v *View) HolderRights(r *cluster.PlannedStart) eviction.Rights {
	displaces := func(a *cluster.Attempt) time.Time {
		if !r.Displaces(a) {
			return time.Time{}
		}
		return a.SlicedAfter(v.now)
	}
	return eviction.Rights{
		Class: r.Job.Class, WantsGPUs: r.Job.GPUs() > 0, Displaces: displaces,
		BreakMinRuntimes: r.Job.Class == work.HP && v.state.Config.Jobs.HPBreaksMinRuntime,
	}
}

// tend drops the planned starts that can no longer be kept.
func (plannedStart) tend(c *Claims, round Round) {
	if round.Quick {
		return
	}
	// Protection counts from a start that may come a little after the placing, so a planned start may overrun.
	lateness := c.State.Config.Jobs.LaunchTimeout + c.State.Config.Jobs.MaxNotice
	for _, r := range slices.Clone(c.State.Claims.PlannedStarts()) {
		switch ready := round.Planner.ReadyAt(r); {
		case c.CommitFull():
		case !round.Planner.PlansStartsFor(r.Job.Class):
			c.DropPlannedStart(r, "planned starts were switched off")
		case !c.State.Spending.Affords(r.Job, r.Pool):
			c.DropPlannedStart(r, Unaffordable)
		case ready.IsZero() || (!r.Estimated && ready.Sub(r.DueAt) > lateness):
			c.DropPlannedStart(r, "its nodes will not be free in time after all")
		}
	}
}

// release leaves a loss that may pass to tend, which knows whether the job can still start in time.
func (plannedStart) release(c *Claims, n *cluster.Node, loss Loss) {
	if r := n.Planned; r != nil && loss.Lasting && loss.affects(r.Job) {
		c.DropPlannedStart(r, loss.Reason)
	}
}

// DropPlannedStart ends a planned start.
func (c *Claims) DropPlannedStart(r *cluster.PlannedStart, reason string) {
	c.Emit(event.PlannedStartDropped{Job: r.Job.ID, Reason: reason})
}

func (plannedStart) reliesOnLimits(n *cluster.Node) string {
	if n.Planned == nil {
		return ""
	}
	return fmt.Sprintf("node %s is kept for another job", n.Node)
}
