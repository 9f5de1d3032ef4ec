package core

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/why"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
)

const holdReason = "its GPUs are held for it, and the jobs on them have been told to stop"

// maxJudged bounds the queues that one call of Reasons decides for, since no round runs meanwhile.
const maxJudged = 200

// Reasons says in a sentence why each of the jobs waits. Those that do not are left out.
// It decides once for each queue, so it can be asked of many.
func (c *Core) Reasons(now time.Time, ids []work.JobID) map[work.JobID]string {
	c.lookAt(now)
	reasons := map[work.JobID]string{}
	ofQueue := map[*cluster.Queue]string{}
	for _, id := range ids {
		switch j := c.state.Job(id); {
		case j == nil || j.Attempt != nil:
		case j.Hold != nil:
			reasons[id] = holdReason
		case j.Deferred || (j.Pause != nil && !j.Queued()):
			_, reasons[id] = restraint(j)
		case !j.Queued():
			reasons[id] = c.backoffReason(j)
		case j.Reservation != nil && !c.heldBack(j, &decision{}):
			reasons[id] = c.reservationReason(j.Reservation)
		case len(ofQueue) >= maxJudged && ofQueue[j.Queue()] == "":
			reasons[id] = fmt.Sprintf("ebb why %d says why it waits", id)
		default:
			head := c.waiting(j.Queue().Head())
			if ofQueue[j.Queue()] == "" {
				_, ofQueue[j.Queue()] = c.obstacle(head, c.trial(head))
			}
			if reasons[id] = ofQueue[j.Queue()]; head.Job != j {
				reasons[id] = fmt.Sprintf("behind job %d: %s", head.ID, reasons[id])
			}
		}
	}
	return reasons
}

func (c *Core) backoffReason(j *cluster.Job) string {
	if j.Retrying {
		return fmt.Sprintf("its command failed, and retry %d of %d is in %s", j.Retried, j.Retry.Times, c.until(j.BackoffUntil))
	}
	return "its last attempt failed to launch or was lost, and it tries again in " + c.until(j.BackoffUntil)
}

func (c *Core) until(t time.Time) string {
	return unit.FormatDuration(max(0, t.Sub(c.now)).Round(time.Second))
}

// obstacle reads a trial.
func (c *Core) obstacle(j policy.Waiting, d trial) (why.Obstacle, string) {
	switch {
	case d.short != nil:
		reason, _ := c.explainShortfall(j.Job, d.short)
		return why.SpendingLimit, reason
	case d.limiting != nil:
		return why.Limit, limitReason(j.Job, d.limiting)
	case d.yields != "":
		return why.Order, d.yields
	case d.plan != nil && d.idle:
		return why.None, "there are idle GPUs for it"
	case d.plan != nil:
		return why.None, "there is room for it once others have left"
	case j.Reservation != nil:
		return why.NoRoom, c.reservationReason(j.Reservation)
	case len(d.admitted) > 0:
		return why.NoRoom, c.roomReason(j, d.admitted)
	case d.pool != nil:
		return why.Quota, c.quotaReason(j.Job, d.pool, d.limit)
	}
	return why.NoPool, "no pool has the nodes for it any more"
}

func limitReason(j *cluster.Job, b *cluster.Budget) string {
	if j.GPUs() > b.GPULimit-b.InUse {
		return fmt.Sprintf("jobs of budget %s hold %s GPUs of its gpu_limit of %s", b.Path, b.InUse, b.GPULimit)
	}
	return fmt.Sprintf("hp jobs of budget %s hold %s GPUs of its hp_limit of %s", b.Path, b.HP, b.HPLimit)
}

func (c *Core) reservationReason(r *cluster.Reservation) string {
	where := string(r.Berths[0].Node)
	if len(r.Berths) > 1 {
		where = fmt.Sprintf("%s and %d more", where, len(r.Berths)-1)
	}
	if r.Estimated {
		return fmt.Sprintf("room on %s is reserved for job %d, and is expected to be free in %s", where, r.Job.ID, c.until(c.readyAt(r)))
	}
	return fmt.Sprintf("room on %s is reserved for job %d, and will be free within %s, as protections and time limits end", where, r.Job.ID, c.until(c.readyAt(r)))
}

func (c *Core) roomReason(j policy.Waiting, pools []*cluster.Pool) string {
	var parts []string
	for _, pool := range pools {
		tally := fit.Judge(c.rights(j, pool))
		part := fmt.Sprintf("pool %s has %s", pool.Name, tally)
		if tally.Workers >= j.Workers && j.Within != work.Anywhere {
			part += fmt.Sprintf(", but not enough in one %s", j.Within)
		}
		parts = append(parts, part)
	}
	if c.isDebug(j.Job) && !j.AsDebug {
		parts = append(parts, "its organization's debug allowance is used up")
	}
	if j.Class == work.Budgeted && c.policy.Reservations && j.GPUs() > unit.GPU &&
		!slices.ContainsFunc(pools, func(pool *cluster.Pool) bool { return c.deserves(j, pool, false) || c.deserves(j, pool, true) }) {
		parts = append(parts, "no nodes are reserved for it, as its organization has had its share and others have not")
	}
	if j.GPUs() == 0 {
		return "no room for its CPUs and memory: " + strings.Join(parts, "; ")
	}
	return fmt.Sprintf("no room for %d × %s GPUs: %s", j.Workers, j.Worker.GPUs, strings.Join(parts, "; "))
}
