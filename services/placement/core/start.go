package core

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/unit"
	"github.com/ebb-scheduler/ebb/services/internal/why"
	"github.com/ebb-scheduler/ebb/services/internal/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/plan"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
	"github.com/ebb-scheduler/ebb/services/placement/internal/queueing"
)

// maxPlayed bounds the jobs ahead that are played forward one by one. The rest only add their work.
const maxPlayed = 500

// estimateStart returns when and where a queued job that has no plan is expected to start.
func (c *Core) estimateStart(j policy.Waiting) (best why.Start, where *cluster.Pool) {
	if r := j.Reservation; r != nil && !r.Estimated && j.Payer.Limiting(j.Shape) == nil {
		return why.Start{At: unit.Later(c.now, c.readyAt(r)), Basis: why.ByReservation}, r.Pool
	}
	where = j.Pool
	for _, pool := range c.state.Pools() {
		if !pool.Suits(j.Shape) {
			continue
		}
		l, starts := c.lineOf(j, pool), make([]why.Start, futures)
		for i := range starts {
			starts[i] = foresight{c, i + 1}.start(j, pool, l)
		}
		if slices.SortFunc(starts, why.Start.Compare); starts[futures/2].Compare(best) < 0 {
			best, where = starts[futures/2], pool
		}
	}
	return best, where
}

// start is the latest of the times at which each thing that the job needs comes.
func (f foresight) start(j policy.Waiting, pool *cluster.Pool, l line) why.Start {
	starts := []why.Start{f.roomFor(j, pool, l)}
	if b := j.Payer.Limiting(j.Shape); b != nil {
		starts = append(starts, f.limitFor(j, b, l))
	}
	if j.Class == work.Spot && j.GPUs() > 0 {
		starts = append(starts, f.quotaFor(j, pool, l))
	}
	return slices.MaxFunc(starts, why.Start.Compare)
}

// roomFor waits for some nodes to clear, and for the jobs ahead to have had their GPUs.
func (f foresight) roomFor(j policy.Waiting, pool *cluster.Pool, l line) why.Start {
	need := f.rights(j, pool)
	need.Estimating, need.Foresight = true, f
	nodes := plan.ReserveWithin(need, func(*cluster.Node) bool { return true })
	if nodes == nil {
		return why.Start{}
	}
	var supply queueing.Supply
	for at, gpus := range plan.Releases(need) {
		supply.Add(at.Sub(f.now), gpus)
	}
	start := f.play(&supply, l, j, pool.Capacity, func(*cluster.Job) bool { return true }, why.ByRunTimes)
	if j.Class == work.Budgeted && f.policy.FairShare {
		if turn := f.shareFor(j, pool, l); turn.Compare(start) < 0 {
			start = turn
		}
	}
	if start.Basis == 0 || nodes.DueAt.After(start.At) {
		return why.Start{At: nodes.DueAt, Basis: why.ByRunTimes}
	}
	return start
}

// shareFor goes by the team's share. Standings change with every start, so the whole backlog of a
// team that stands better now will not go first.
func (f foresight) shareFor(j policy.Waiting, pool *cluster.Pool, l line) why.Start {
	share := f.standings(pool, j.Class).PlaceOf(j.Job).Fraction() * pool.Capacity.Float()
	hours := 0.0
	for _, g := range l.groups {
		if g.head.Class == j.Class && g.head.SameUser(j.Job) {
			hours += float64(g.jobs) * g.head.GPUs().Hours(f.left(g.head.Job, 0))
		}
	}
	if share == 0 {
		return why.Start{}
	}
	return why.Start{At: f.now.Add(inHours(hours / share)), Basis: why.ByShare}
}

func (f foresight) limitFor(j policy.Waiting, b *cluster.Budget, l line) why.Start {
	hpOnly := j.GPUs() <= b.Spare(work.Budgeted)
	counts := func(other *cluster.Job) bool { return other.Payer.Under(b) && (!hpOnly || other.Class == work.HP) }
	var supply queueing.Supply
	supply.Add(0, b.Spare(j.Class))
	for _, pool := range f.state.Pools() {
		f.addEnds(&supply, pool, counts)
	}
	return f.play(&supply, l, j, b.Spare(j.Class)+b.InUse, counts, why.ByLimit)
}

// quotaFor takes the quota to follow owners' demand down, and to ease as the job waits.
func (f foresight) quotaFor(j policy.Waiting, pool *cluster.Pool, l line) why.Start {
	a := f.applicant(j, pool)
	limit := f.policy.Admit(a)
	var supply queueing.Supply
	supply.Add(0, limit.GPUs-pool.Claimed(work.Spot))
	if limit.GPUs == 0 {
		supply.Add(0, min(0, pool.Capacity-a.OwnerDemand-limit.Headroom))
	}
	for !limit.Eases.IsZero() {
		waited := limit.Eases.Sub(a.WaitingSince)
		a.WaitingSince = f.now.Add(-waited)
		eased := f.policy.Admit(a)
		supply.Add(j.WaitingSince.Add(waited).Sub(f.now), limit.Headroom-eased.Headroom)
		limit = eased
	}
	f.addEnds(&supply, pool, func(other *cluster.Job) bool { return other.Class != work.Unallocated })
	return f.play(&supply, l, j, pool.Capacity, func(other *cluster.Job) bool { return other.Class == work.Spot }, why.ByQuota)
}

func (f foresight) addEnds(supply *queueing.Supply, pool *cluster.Pool, counts func(*cluster.Job) bool) {
	for _, n := range pool.Nodes {
		for _, a := range n.Attempts {
			if a.Slots[0].Node == n.Node && counts(a.Job) {
				supply.Add(f.End(a).Sub(f.now), a.Job.GPUs())
			}
		}
	}
}

// play runs the jobs ahead that count through a supply, whose whole is so many GPUs.
func (f foresight) play(supply *queueing.Supply, l line, j policy.Waiting, whole unit.GPUs, counts func(*cluster.Job) bool, basis why.Basis) why.Start {
	var ahead []queueing.Waiter
	var unplayed float64 // GPU-hours
	for _, g := range l.groups {
		if !counts(g.head.Job) || (basis != why.ByLimit && g.head.Payer.Limiting(g.head.Shape) != nil) {
			continue
		}
		w := queueing.Waiter{GPUs: g.head.GPUs(), Runs: f.left(g.head.Job, 0), Reserved: f.policy.InLine || g.head.Reservation != nil}
		played := min(g.jobs, maxPlayed-len(ahead))
		for range played {
			ahead, w.Reserved = append(ahead, w), f.policy.InLine
		}
		unplayed += float64(g.jobs-played) * w.GPUs.Hours(w.Runs)
	}
	wait, ever := supply.Wait(ahead, j.GPUs())
	if !ever {
		return why.Start{}
	}
	return why.Start{At: f.now.Add(wait + inHours(unplayed/max(whole, unit.GPU).Float())), Basis: basis}
}

func inHours(hours float64) time.Duration {
	return time.Duration(min(hours*float64(time.Hour), float64(unit.MaxDuration)))
}
