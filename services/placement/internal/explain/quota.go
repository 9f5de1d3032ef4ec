package explain

import (
	"fmt"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/quota"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/demand"
)

// A PoolQuota is a pool's spot quota as a newly submitted job meets it.
type PoolQuota struct {
	Pool        *cluster.Pool
	OwnerDemand unit.GPUs
	Limits      []quota.Limit // for each guarantee of the config
	Eased       []quota.Limit // likewise, for a job that has waited long
	Reserved    []unit.GPUs   // likewise, what reservations keep within it
}

// Quotas returns the quota of each pool that has GPUs.
func (x *Explainer) Quotas() (quotas []PoolQuota) {
	for _, pool := range x.State.Pools() {
		if !demand.Lends(pool) {
			continue
		}
		q := PoolQuota{Pool: pool, OwnerDemand: x.demand.Of(pool)}
		for _, guarantee := range x.State.Config.Spot.Guarantees {
			a := x.planner.NewApplicant(pool, guarantee)
			q.Reserved = append(q.Reserved, a.Reserved)
			q.Limits = append(q.Limits, x.planner.Policy.Admit(a))
			a.WaitingSince = x.Now.Add(-unit.Day)
			q.Eased = append(q.Eased, x.planner.Policy.Admit(a))
		}
		quotas = append(quotas, q)
	}
	return quotas
}

// quotaReason tells waiting for other spot jobs from a quota that has no room for the job even
// alone, which may last, and which its user can do something about.
func (x *Explainer) quotaReason(j *cluster.Job, pool *cluster.Pool, limit quota.Limit) string {
	if limit.GPUs >= j.GPUs() {
		return fmt.Sprintf("the spot quota of pool %s is %s, of which %s are in use",
			pool.Name, limit.GPUs.WithUnit(), pool.Claimed(work.Spot))
	}
	why := fmt.Sprint("owner jobs want ", x.demand.Of(pool))
	if reserved := x.planner.NewApplicant(pool, j.Guarantee()).Reserved; reserved > 0 {
		why = fmt.Sprintf("%s are reserved, %s", reserved, why)
	}
	switch {
	case limit.KeptFromLong > 0:
		why += fmt.Sprintf(", and a guarantee this long must leave them %s more", limit.KeptFromLong)
	case limit.Headroom > 0:
		why += fmt.Sprintf(" and may want %s more", limit.Headroom)
	case pool.Quota.Scale > 0:
		why = fmt.Sprintf("that is what the forecast leaves, with a feedback factor of %.2g", pool.Quota.Scale)
	}
	return fmt.Sprintf("no guarantee of %s can be offered for %s now: the spot quota of pool %s is %s of its %s, "+
		"because %s. Wait for the quota to rise, or submit the job %s",
		unit.FormatDuration(j.Guarantee()), j.GPUs().WithUnit(), pool.Name, limit.GPUs,
		pool.Capacity.WithUnit(), why, x.waysRound(j, pool, limit))
}

// waysRound lists only what the quota would really admit, were the job submitted so now.
func (x *Explainer) waysRound(j *cluster.Job, pool *cluster.Pool, limit quota.Limit) (ways string) {
	quota := func(gpus unit.GPUs, guarantee time.Duration) unit.GPUs {
		a := x.planner.NewApplicant(pool, guarantee)
		a.GPUs, a.Exposure = gpus, x.planner.Waiting(j).Exposure
		return x.planner.Policy.Admit(a).GPUs
	}
	if fewer := min(limit.GPUs, quota(0, j.Guarantee())) / unit.GPU * unit.GPU; fewer > 0 {
		ways += fmt.Sprintf("with at most %s, or ", fewer.WithUnit())
	}
	if shortest := x.State.Config.Spot.Guarantees[0]; shortest < j.Guarantee() &&
		quota(j.GPUs(), shortest) >= j.GPUs() {
		ways += "with a shorter guarantee, or "
	}
	return ways + "as unallocated, which needs no quota"
}
