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
	reasons := map[work.JobID]string{}
	ofQueue := map[*cluster.Queue]string{}
	for _, id := range ids {
		switch j := c.state.Job(id); {
		case j == nil || j.Attempt != nil:
		case j.Hold != nil:
			reasons[id] = "its GPUs are held for it, and the jobs on them have been told to stop"
		case !j.Queued():
			reasons[id] = "it failed to launch, and tries again in " + unit.FormatDuration(max(0, j.BackoffUntil.Sub(now)).Round(time.Second))
		default:
			head := j.Queue().Head()
			if ofQueue[j.Queue()] == "" {
				ofQueue[j.Queue()] = c.decide(head).explain(head)
			}
			if reasons[id] = ofQueue[j.Queue()]; head != j {
				reasons[id] = fmt.Sprintf("behind job %d: %s", head.ID, reasons[id])
			}
		}
	}
	return reasons
}

func (d decision) explain(j *cluster.Job) string {
	switch {
	case d.plan != nil:
		return "it is about to be placed"
	case d.limiting != nil:
		return fmt.Sprintf("hp jobs of budget %s hold %s GPUs of its hp_limit of %s", d.limiting.Path, d.limiting.HP, d.limiting.HPLimit)
	case len(d.admitted) > 0:
		names := make([]string, len(d.admitted))
		for i, pool := range d.admitted {
			names[i] = pool.Name.String()
		}
		return fmt.Sprintf("no room for %d × %s GPUs with their CPUs and memory in pool %s, even by evicting all that class %s may",
			j.Workers, j.Worker.GPUs, strings.Join(names, " or "), j.Class)
	case d.pool != nil:
		return fmt.Sprintf("the spot quota of pool %s is %s GPUs, of which %s are in use", d.pool.Name, d.limit.GPUs, d.pool.Claimed(work.Spot))
	}
	return "no pool has the nodes for it any more"
}

// A PoolQuota is a pool's spot quota as a newly submitted job meets it.
type PoolQuota struct {
	Pool        *cluster.Pool
	OwnerDemand unit.GPUs
	Limits      []policy.Limit // for each guarantee of the config
}

// Quotas returns the quota of each pool that has GPUs.
func (c *Core) Quotas(now time.Time) (quotas []PoolQuota) {
	c.now = now
	for _, pool := range c.state.Pools() {
		if !lends(pool) {
			continue
		}
		q := PoolQuota{Pool: pool, OwnerDemand: c.ownerDemand(pool).total}
		for _, guarantee := range c.state.Config.Spot.Guarantees {
			q.Limits = append(q.Limits, c.spotLimit(pool, 0, guarantee, now))
		}
		quotas = append(quotas, q)
	}
	return quotas
}

func lends(pool *cluster.Pool) bool { return pool.Name != work.NoGPU && len(pool.Nodes) > 0 }
