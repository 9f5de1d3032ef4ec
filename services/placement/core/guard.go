package core

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/scheduler/thrash"
)

func (c *Core) gauge(pool *cluster.Pool) *thrash.Gauge {
	if c.gauges[pool] == nil {
		c.gauges[pool] = &thrash.Gauge{}
	}
	return c.gauges[pool]
}

func (c *Core) countLoss(at time.Time, e event.AttemptEvicted) {
	if j := c.state.Job(e.Attempt.Job); j.Class == work.Budgeted && j.Attempt.Started() {
		c.gauge(j.Pool).Lose(j.GPUs(), e.LostWork+j.Pool.CostModel().RestartOf(j.Attempt.AsVictim(at)))
	}
}

// countSaving takes back the loss of an attempt that checkpoints on its notice.
func (c *Core) countSaving(e event.AttemptCheckpointed) {
	if j := c.state.Job(e.Attempt.Job); j.Class == work.Budgeted && j.Attempt.Reported.OnNotice {
		c.gauge(j.Pool).Regain(j.GPUs(), j.Attempt.Stop.LostWork)
	}
}

// guard backs time-slicing off in a pool that thrashes, and resumes it in one that has stopped.
func (c *Core) guard(pool *cluster.Pool) {
	limit := c.state.Config.Jobs.MaxLostShare
	if !c.policy.Foresees {
		limit = 1
	}
	if e := c.gauge(pool).Verdict(pool, limit); e != nil {
		c.emit(e)
	}
}

// reslice moves the times at which a pool's attempts may be displaced.
func (c *Core) reslice(at time.Time, pool work.Pool) {
	for _, n := range c.state.Pool(pool).Nodes {
		c.renewDeadlines(at, n)
	}
}
