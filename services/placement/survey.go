package placement

import (
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/observe"
)

var (
	gpus = observe.NewGauge[gpuState]("ebb.gpus", observe.Count,
		"GPUs by state: claimed (by a job of the class), free, stopping, unusable, or offline with their node.")
	nodes = observe.NewGauge[nodeState]("ebb.nodes", observe.Count,
		"Nodes by state: ready, draining (which includes drained), unavailable or lost.")
	liveJobs   = observe.NewGauge[observe.Only]("ebb.jobs.unfinished", observe.Count, "Jobs that have not ended.")
	queuedJobs = observe.NewGauge[inPool]("ebb.queue.jobs", observe.Count,
		"Jobs in the queue. Jobs that are held, or that wait for a dependency, are not included.")
	queuedGPUs  = observe.NewGauge[inPool]("ebb.queue.gpus", observe.Count, "GPUs that the jobs in the queue ask for.")
	longestWait = observe.NewGauge[inPool]("ebb.queue.longest_wait", observe.Seconds,
		"The longest wait so far. Among the jobs of the same user and size, only the first in line is considered.")
	spotQuota = observe.NewGauge[allowance]("ebb.spot.quota.gpus", observe.Count,
		"The spot quota that a newly submitted job would get.")
	quotaExpired = observe.NewGauge[ofPool]("ebb.spot.quota.expired", observe.Count,
		"1 if the spot quota is too old to trust.")
)

type gpuState struct {
	inPool
	state string
}

func (s gpuState) Labels() []attribute.KeyValue {
	return append(s.inPool.Labels(), attribute.String("state", s.state))
}

type nodeState struct {
	pool  work.Pool
	state string
}

func (s nodeState) Labels() []attribute.KeyValue {
	return append(ofPool(s.pool).Labels(), attribute.String("state", s.state))
}

type allowance struct {
	pool      work.Pool
	guarantee time.Duration
}

func (s allowance) Labels() []attribute.KeyValue {
	return append(ofPool(s.pool).Labels(), attribute.String("guarantee", unit.FormatDuration(s.guarantee)))
}

// Survey reads the cluster's gauges. It visits each node and each queue, but no job.
func (s Service) Survey(now time.Time, r observe.Readings) {
	state := s.State()
	liveJobs.Set(r, observe.Only{}, float64(state.LiveJobs()))
	for _, pool := range state.Pools() {
		openCounts(pool.Name)
		surveyNodes(r, pool)
		if pool.Name != work.NoGPU {
			surveyGPUs(r, pool)
		}
	}
	surveyQueues(now, r, state)
	for _, q := range s.Quotas(now) {
		quotaExpired.Flag(r, ofPool(q.Pool.Name), q.Pool.Quota.Expired(now))
		for i, limit := range q.Limits {
			spotQuota.Set(r, allowance{q.Pool.Name, state.Config.Spot.Guarantees[i]}, limit.GPUs.Float())
		}
	}
}

func surveyNodes(r observe.Readings, pool *cluster.Pool) {
	var ready, draining, unavailable, lost float64
	for _, n := range pool.Nodes {
		switch {
		case n.TakesWork():
			ready++
		case n.Draining(): // before the others, since a node under repair is often off
			draining++
		case n.State == cluster.Lost:
			lost++
		default:
			unavailable++
		}
	}
	for state, count := range map[string]float64{
		"ready": ready, "draining": draining, "unavailable": unavailable, "lost": lost,
	} {
		nodes.Set(r, nodeState{pool.Name, state}, count)
	}
}

func surveyGPUs(r observe.Readings, pool *cluster.Pool) {
	var claimed [work.Unallocated + 1]unit.GPUs
	var free, stopping, unusable, offline unit.GPUs
	for _, n := range pool.Nodes {
		rest := n.Size.GPUs
		for class := work.HP; class <= work.Unallocated; class++ {
			claimed[class] += n.Staying(class)
			rest -= n.Staying(class)
		}
		sick := min(rest, n.Size.GPUs-n.Usable())
		unusable, rest = unusable+sick, rest-sick
		if !n.TakesWork() {
			offline += rest
			continue
		}
		open := min(rest, n.Open.GPUs())
		free, stopping = free+open, stopping+rest-open
	}
	for class := work.HP; class <= work.Unallocated; class++ {
		gpus.Set(r, gpuState{inPool{pool.Name, class}, "claimed"}, claimed[class].Float())
	}
	for state, count := range map[string]unit.GPUs{
		"free": free, "stopping": stopping, "unusable": unusable, "offline": offline,
	} {
		gpus.Set(r, gpuState{inPool{pool: pool.Name}, state}, count.Float())
	}
}

func surveyQueues(now time.Time, r observe.Readings, state *cluster.State) {
	type line struct {
		jobs    int
		gpus    unit.GPUs
		longest time.Duration
	}
	lines := map[*cluster.Pool]*[work.Unallocated + 1]line{}
	for _, pool := range state.Pools() {
		lines[pool] = new([work.Unallocated + 1]line)
	}
	for _, q := range state.Queues.All() {
		head := q.Head()
		l := &lines[head.Pool][head.Class]
		l.jobs += q.Len()
		l.gpus += head.GPUs() * unit.GPUs(q.Len())
		l.longest = max(l.longest, now.Sub(head.WaitingSince))
	}
	for pool, byClass := range lines {
		for class := work.HP; class <= work.Unallocated; class++ {
			series, l := inPool{pool.Name, class}, byClass[class]
			queuedJobs.Set(r, series, float64(l.jobs))
			queuedGPUs.Set(r, series, l.gpus.Float())
			longestWait.Set(r, series, l.longest.Seconds())
		}
	}
}
