package claims

import (
	"cmp"
	"iter"
	"math"
	"math/bits"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/fairshare"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/why"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/commit"
)

// A Planner knows what claims depend on and the cluster's state does not record.
type Planner interface {
	// End returns when an attempt is expected to end, and Left how much longer a job is expected to run.
	End(*cluster.Attempt) time.Time
	Left(j *cluster.Job, running time.Duration) time.Duration
	TrustedRun(*cluster.Job) time.Duration
	Standings(*cluster.Pool, work.Class) *fairshare.Tree
	Lane(*cluster.Pool) Lane
	ReadyAt(*cluster.PlannedStart) time.Time
	PlansStartsFor(work.Class) bool
	ByStanding(work.Class) bool
}

// A View is a pool's claims as one job meets them. A nil View has no claims.
type View struct {
	Planner Planner
	// Stay is how long the job could not be made to leave, once it had started.
	Stay time.Duration

	now     time.Time
	state   *cluster.State
	pool    *cluster.Pool
	job     *cluster.Job
	asDebug bool

	derived      uint // a bit for each derived kind that may have a claim
	firstDerived int  // the lowest Order of a node that any of them may claim

	lane                             Lane
	inLane, knowsLane, defers, sated bool
	reservation                      *cluster.Reservation // the job's own
}

// NewView returns a view that is good until the next event.
func NewView(b *commit.Builder, p Planner, pool *cluster.Pool, j *cluster.Job, asDebug bool) *View {
	v := &View{
		Planner: p, Stay: Stay(j), now: b.Now, state: b.State, pool: pool, job: j, asDebug: asDebug,
		firstDerived: noNode, reservation: b.State.Reservations.Of(j),
	}
	for i, k := range kinds {
		if k, ok := k.(derived); ok {
			first := k.prepare(v)
			if first != noNode {
				v.derived, v.firstDerived = v.derived|1<<i, min(v.firstDerived, first)
			}
		}
	}
	return v
}

// Stay returns how long a job could not be made to leave, once it had started.
func Stay(j *cluster.Job) time.Duration {
	switch j.Class {
	case work.HP:
		return LongestRun(j)
	case work.Budgeted:
		return min(j.Slice(), LongestRun(j))
	default:
		return min(j.Protection, LongestRun(j))
	}
}

// LongestRun returns a job's time limit, or the longest duration if it has none.
func LongestRun(j *cluster.Job) time.Duration { return cmp.Or(j.TimeLimit, math.MaxInt64) }

// kindsOn returns a bit for each kind that may have a claim on a node. Most nodes have none.
func (v *View) kindsOn(n *cluster.Node) uint {
	switch {
	case v == nil:
	case n.Planned != nil || n.Drain != nil || len(n.Reservations) > 0:
		return 1<<len(kinds) - 1
	case n.Order() >= v.firstDerived:
		return v.derived
	}
	return 0
}

func (v *View) claims(n *cluster.Node) iter.Seq2[kind, claim] {
	return func(yield func(kind, claim) bool) {
		for set := v.kindsOn(n); set != 0; set &= set - 1 {
			k := kinds[bits.TrailingZeros(set)]
			if c := k.on(v, n); (c.whole || c.devices != nil || c.workers > 0) && !yield(k, c) {
				return
			}
		}
	}
}

// binds reports whether the job must leave alone what a claim keeps.
func (v *View) binds(c *claim, n *cluster.Node) bool {
	if c.admits != nil {
		return !c.admits(v, n)
	}
	return c.from.IsZero() || v.outstays(c.from)
}

func (v *View) outstays(until time.Time) bool { return v.Stay > max(0, until.Sub(v.now)) }

// Narrow takes the devices that the job must leave alone out of a copy of a node's room. They stay taken
// whoever leaves them.
func (v *View) Narrow(n *cluster.Node, room *cluster.Room) {
	for _, c := range v.claims(n) {
		switch {
		case c.devices != nil && v.binds(&c, n):
			c.devices(v, n, room)
		case c.workers > 0 && c.holder.Worker.Linked() && v.binds(&c, n):
			// The holder needs devices that NVLink joins, so leaving it as many others would not do.
			then, worker := c.expected(v, n), c.holder.Worker.On(n.Size)
			for range min(then.Fits(worker), c.workers) {
				for _, device := range then.Carve(n.Node, worker).Devices {
					room.Devices[device] -= unit.GPU
				}
			}
		}
	}
}

// Bars is the quick part of Allowance. It reports whether a claim plainly leaves no room for a worker.
func (v *View) Bars(n *cluster.Node) bool {
	for _, c := range v.claims(n) {
		full := c.whole || (c.workers > 0 && c.holder.Worker.GPUs*unit.GPUs(c.workers)+v.job.Worker.GPUs > n.Usable())
		if full && v.binds(&c, n) {
			return true
		}
	}
	return false
}

// Allowance returns how many workers a node may take, so that each claim's holder still finds its room.
func (v *View) Allowance(n *cluster.Node, worker work.Resources) int {
	most := cluster.MaxWorkersPerNode
	if v.kindsOn(n) == 0 {
		return most
	}
	if v.Bars(n) {
		return 0
	}
	for _, c := range v.claims(n) {
		if c.workers == 0 || !v.binds(&c, n) {
			continue
		}
		room, theirs := c.expected(v, n), c.holder.Worker.On(n.Size)
		if room.Fits(theirs) < c.workers {
			return 0
		}
		for range c.workers {
			room.Carve(n.Node, theirs)
		}
		most = min(most, room.Fits(worker.On(n.Size)))
	}
	return most
}

// Refusal returns the verdict of the first claim that is in the job's way on a node, or 0. It uses up
// the room, which is what the job would have there without claims.
func (v *View) Refusal(n *cluster.Node, room *cluster.Room) why.Verdict {
	for k, c := range v.claims(n) {
		if !v.binds(&c, n) {
			continue
		}
		if c.devices != nil {
			c.devices(v, n, room)
		}
		if c.devices == nil || room.Fits(v.job.Worker.On(n.Size)) == 0 {
			return k.verdict(v, n)
		}
	}
	return 0
}

// Until returns when the claims that bind the job on a node are expected to end, or the zero time if no
// end is in sight.
func (v *View) Until(n *cluster.Node) (at time.Time) {
	for _, c := range v.claims(n) {
		if c.until != nil && v.binds(&c, n) {
			at = unit.Later(at, c.until(v, n))
		}
	}
	return at
}

// Final reports whether a node has a claim that never gives it back.
func (v *View) Final(n *cluster.Node) bool {
	for _, c := range v.claims(n) {
		if c.final {
			return true
		}
	}
	return false
}
