package core

import (
	"fmt"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/unit"
	"github.com/ebb-scheduler/ebb/services/internal/work"
)

// Explain says why each of the jobs waits. Those that do not are left out.
func (c *Core) Explain(now time.Time, ids []work.JobID) map[work.JobID]string {
	c.now = now
	clear(c.outlooks)
	reasons := map[work.JobID]string{}
	ofQueue := map[*cluster.Queue]string{}
	for _, id := range ids {
		switch j := c.state.Job(id); {
		case j == nil || j.Attempt != nil:
		case j.Hold != nil:
			reasons[id] = "its GPUs are held for it, and the jobs on them have been told to stop"
		case j.Reservation != nil:
			reasons[id] = c.explainReservation(j.Reservation)
		case !j.Queued():
			reasons[id] = "its last attempt failed to launch or was lost, and it tries again in " + unit.FormatDuration(max(0, j.BackoffUntil.Sub(now)).Round(time.Second))
		default:
			head := j.Queue().Head()
			if ofQueue[j.Queue()] == "" {
				ofQueue[j.Queue()] = c.explain(head)
			}
			if reasons[id] = ofQueue[j.Queue()]; head != j {
				reasons[id] = fmt.Sprintf("behind job %d: %s", head.ID, reasons[id])
			}
		}
	}
	return reasons
}

func (c *Core) explain(j *cluster.Job) string {
	switch d := c.decide(c.waiting(j)); {
	case d.plan != nil && c.policy.InLine:
		return "jobs start in order, and an earlier one must wait"
	case d.plan != nil:
		return "it is about to be placed"
	case d.limiting != nil:
		return explainLimit(j, d.limiting)
	case len(d.admitted) > 0:
		return c.explainRoom(j, d.admitted)
	case d.pool != nil:
		return c.explainQuota(j, d.pool, d.limit)
	}
	return "no pool has the nodes for it any more"
}

func explainLimit(j *cluster.Job, b *cluster.Budget) string {
	if j.GPUs() > b.GPULimit-b.InUse {
		return fmt.Sprintf("jobs of budget %s hold %s GPUs of its gpu_limit of %s", b.Path, b.InUse, b.GPULimit)
	}
	return fmt.Sprintf("hp jobs of budget %s hold %s GPUs of its hp_limit of %s", b.Path, b.HP, b.HPLimit)
}

func (c *Core) explainReservation(r *cluster.Reservation) string {
	where := string(r.Berths[0].Node)
	if len(r.Berths) > 1 {
		where = fmt.Sprintf("%s and %d more", where, len(r.Berths)-1)
	}
	left := unit.FormatDuration(max(0, c.readyAt(r).Sub(c.now)).Round(time.Second))
	if r.Estimated {
		return fmt.Sprintf("room on %s is reserved for it, and is expected to be free in %s", where, left)
	}
	return fmt.Sprintf("room on %s is reserved for it, and will be free within %s, as protections and time limits end", where, left)
}

func (c *Core) explainRoom(j *cluster.Job, pools []*cluster.Pool) string {
	var names []string
	var closed, drained, reserved int
	for _, pool := range pools {
		names = append(names, pool.Name.String())
		for _, n := range pool.Nodes {
			switch {
			case n.Drain != nil:
				drained++
			case n.ClosedTo(j.Class, c.now):
				closed++
			case n.Reserved != nil && j.Class != work.HP:
				reserved++
			}
		}
	}
	rights := fmt.Sprintf("class %s", j.Class)
	if j.Class == work.Budgeted {
		rights = "its class and fair-share standing"
	}
	reason := fmt.Sprintf("no room for %d × %s GPUs with their CPUs and memory in pool %s, even by evicting all that %s may",
		j.Workers, j.Worker.GPUs, strings.Join(names, " or "), rights)
	note := func(nodes int, why string) {
		if nodes > 0 {
			reason += fmt.Sprintf("; nodes %s: %d", why, nodes)
		}
	}
	note(drained, "with a drain")
	note(reserved, "held for other jobs")
	note(closed, "that have evicted so often that they are closed to spot jobs for now")
	return reason
}
