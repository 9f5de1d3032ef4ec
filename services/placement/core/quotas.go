package core

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/unit"
	"github.com/ebb-scheduler/ebb/services/internal/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
)

// A PoolQuota is a pool's spot quota as a newly submitted job meets it.
type PoolQuota struct {
	Pool        *cluster.Pool
	OwnerDemand unit.GPUs
	Limits      []policy.Limit // for each guarantee of the config
	Eased       []policy.Limit // likewise, for a job that has waited long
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
			a := policy.Applicant{Now: now, WaitingSince: now, Guarantee: guarantee, Exposure: 1, Pool: pool, OwnerDemand: q.OwnerDemand}
			q.Limits = append(q.Limits, c.policy.Admit(a))
			a.WaitingSince = now.Add(-unit.Day)
			q.Eased = append(q.Eased, c.policy.Admit(a))
		}
		quotas = append(quotas, q)
	}
	return quotas
}

func lends(pool *cluster.Pool) bool { return pool.Name != work.NoGPU && len(pool.Nodes) > 0 }
