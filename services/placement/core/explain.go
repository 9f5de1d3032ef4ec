package core

import (
	"fmt"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/unit"
	"github.com/ebb-scheduler/ebb/services/internal/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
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
	case d.plan != nil:
		return "it is about to be placed"
	case d.limiting != nil:
		return fmt.Sprintf("hp jobs of budget %s hold %s GPUs of its hp_limit of %s", d.limiting.Path, d.limiting.HP, d.limiting.HPLimit)
	case len(d.admitted) > 0:
		return c.explainRoom(j, d.admitted)
	case d.pool != nil:
		return c.explainQuota(j, d.pool, d.limit)
	}
	return "no pool has the nodes for it any more"
}

func (c *Core) explainRoom(j *cluster.Job, pools []*cluster.Pool) string {
	var names []string
	closed := 0
	for _, pool := range pools {
		names, closed = append(names, pool.Name.String()), closed+len(pool.Closed(c.now))
	}
	reason := fmt.Sprintf("no room for %d × %s GPUs with their CPUs and memory in pool %s, even by evicting all that class %s may",
		j.Workers, j.Worker.GPUs, strings.Join(names, " or "), j.Class)
	if closed > 0 && j.Class == work.Spot {
		reason += fmt.Sprintf("; %d of the nodes have evicted so often that they are closed to spot jobs for now", closed)
	}
	return reason
}

// explainQuota tells waiting for other spot jobs from a quota that has no room for the job even
// alone, which may last, and which its user can do something about.
func (c *Core) explainQuota(j *cluster.Job, pool *cluster.Pool, limit policy.Limit) string {
	if limit.GPUs >= j.GPUs() {
		return fmt.Sprintf("the spot quota of pool %s is %s GPUs, of which %s are in use", pool.Name, limit.GPUs, pool.Claimed(work.Spot))
	}
	owners := fmt.Sprint("owners want ", c.ownerDemand(pool).total)
	if limit.Headroom > 0 {
		owners += fmt.Sprintf(" and may want %s more", limit.Headroom)
	}
	ways := "as unallocated, which needs no quota"
	if j.Guarantee() > c.state.Config.Spot.Guarantees[0] {
		ways = "with a shorter guarantee, or " + ways
	}
	if limit.GPUs > 0 {
		ways = fmt.Sprintf("with at most %s GPUs, or %s", limit.GPUs, ways)
	}
	return fmt.Sprintf("no guarantee of %s can be offered for %s GPUs now: the spot quota of pool %s is %s of its %s, as %s. "+
		"Wait for that to change, or submit it %s", unit.FormatDuration(j.Guarantee()), j.GPUs(), pool.Name, limit.GPUs, pool.Capacity, owners, ways)
}
