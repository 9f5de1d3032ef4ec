package core

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/why"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/explain"
	"github.com/ebb-scheduler/ebb/services/placement/internal/intake/contract"
	"github.com/ebb-scheduler/ebb/services/placement/internal/scheduler/planner"
)

// Explain returns all that there is to say of a job's wait, and whether it waits.
func (c *Core) Explain(now time.Time, id work.JobID) (why.Explanation, bool) {
	return c.explainer(now).Explain(id)
}

// Reasons says in a sentence why each of the jobs waits. Those that do not are left out.
func (c *Core) Reasons(now time.Time, ids []work.JobID) map[work.JobID]why.Wait {
	x := c.explainer(now)
	c.planner.Cache = c.scheduler.RecentCache()
	return x.Reasons(ids)
}

// Rehearse returns the contract that a request would get, and what would become of the job.
func (c *Core) Rehearse(now time.Time, r work.Request) (work.Spec, why.Explanation, error) {
	return c.explainer(now).Rehearse(r)
}

// Check returns the refusal that a request would get, if any.
func (c *Core) Check(now time.Time, r work.Request) error {
	c.advance(now)
	_, _, err := contract.Draw(c.State(), r)
	return err
}

// Notes says where the contract that a request got, or would get, is less than its user may expect.
func (c *Core) Notes(r work.Request, spec work.Spec) []string {
	home := c.State().Pools()[0] // which has no bearing on them
	return contract.Notes(c.State(), r, c.State().Imagine(c.commit.Now, spec, home))
}

// Quotas returns the quota of each pool that has GPUs.
func (c *Core) Quotas(now time.Time) []PoolQuota { return c.explainer(now).Quotas() }

func (c *Core) explainer(now time.Time) *explain.Explainer {
	c.advance(now)
	c.planner.Cache = planner.Cache{} // the one that quick rounds keep must stay as it is
	return explain.New(c.planner, c.claims, c.demand, c.scheduler.LimitWaits())
}
