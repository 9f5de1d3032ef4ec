package thrash

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/commit"
)

// A Guard keeps a gauge for each pool, and acts on them.
type Guard struct {
	*commit.Builder
	Gauges map[work.Pool]*Gauge
}

// NewGuard returns that of an empty log.
func NewGuard(b *commit.Builder) *Guard {
	return &Guard{Builder: b, Gauges: map[work.Pool]*Gauge{}}
}

// Apply folds an event, after the cluster's state has.
func (g *Guard) Apply(at time.Time, e event.Event) {
	switch e := e.(type) {
	case event.AttemptEvicted:
		g.countLoss(at, e)
	case event.AttemptCheckpointed:
		g.countSaving(e)
	case event.DemandSampled:
		pool := g.State.Pool(e.Pool)
		g.gauge(pool).Sample(at, pool)
	}
}

func (g *Guard) gauge(pool *cluster.Pool) *Gauge {
	if g.Gauges[pool.Name] == nil {
		g.Gauges[pool.Name] = &Gauge{}
	}
	return g.Gauges[pool.Name]
}

func (g *Guard) countLoss(at time.Time, e event.AttemptEvicted) {
	if j := g.State.Job(e.Attempt.Job); j.Class == work.Budgeted && j.Attempt.Started() {
		g.gauge(j.Pool).Lose(j.GPUs(), e.LostWork+j.Pool.CostModel().RestartOf(j.Attempt.AsVictim(at)))
	}
}

// countSaving takes back the loss of an attempt that checkpoints on its notice.
func (g *Guard) countSaving(e event.AttemptCheckpointed) {
	if j := g.State.Job(e.Attempt.Job); j.Class == work.Budgeted && j.Attempt.Reported.OnNotice {
		g.gauge(j.Pool).Regain(j.GPUs(), j.Attempt.Stop.LostWork)
	}
}

// Check backs time-slicing off in a pool that thrashes, and resumes it in one that has stopped.
func (g *Guard) Check(pool *cluster.Pool, enabled bool) {
	limit := g.State.Config.Jobs.MaxLostShare
	if !enabled {
		limit = 1
	}
	if e := g.gauge(pool).Verdict(pool, limit); e != nil {
		g.Emit(e)
	}
}
