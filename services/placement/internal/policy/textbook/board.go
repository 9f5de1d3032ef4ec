package textbook

import (
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
)

// A board is the scratch pad of a round that may preempt. Running jobs are lifted off it and put
// back, and never move. Waiting jobs are seated on nodes, but get their devices only at the end,
// so that none displaces a job merely by having picked its GPU.
type board struct {
	state   *cluster.State
	sites   map[*cluster.Node]*site // where it differs from Soon
	lifted  map[*cluster.Attempt]bool
	seated  map[*cluster.Job]*policy.Start
	order   []*policy.Start
	charged map[charge]unit.GPUs
}

type site struct {
	node    *cluster.Node
	room    cluster.Room   // beside the running jobs that are on the board
	workers []*cluster.Job // of each worker that is seated here
	left    cluster.Room   // beside those too, once arranged
	stale   bool
}

// A charge is what seated jobs count against one of a budget's two limits.
type charge struct {
	budget *cluster.Budget
	hp     bool
}

func newBoard(state *cluster.State) *board {
	return &board{
		state: state, sites: map[*cluster.Node]*site{}, lifted: map[*cluster.Attempt]bool{},
		seated: map[*cluster.Job]*policy.Start{}, charged: map[charge]unit.GPUs{},
	}
}

func (b *board) seatAnywhere(j *cluster.Job) bool {
	return slices.ContainsFunc(b.state.Pools(), func(pool *cluster.Pool) bool {
		return suits(j, pool) && b.seat(j, pool, nil)
	})
}

// seat finds a job room in a pool, at the cost of as few of the running jobs behind it as will do,
// the last first. Those are then put back in order, each if it still fits.
func (b *board) seat(j *cluster.Job, pool *cluster.Pool, behind []entry) bool {
	if !b.withinLimits(j) {
		return false
	}
	fits := newCount(j)
	for _, n := range pool.Nodes {
		fits.add(n, b.holds(n, j))
		if fits.enough() {
			break
		}
	}
	first := len(behind)
	for ; !fits.enough() && first > 0; first-- {
		b.lift(behind[first-1].Attempt, &fits)
	}
	if fits.enough() {
		b.add(j, pool, fits.roomy[0])
	}
	for _, e := range behind[first:] {
		b.putBack(e.Attempt)
	}
	return fits.enough()
}

func (b *board) withinLimits(j *cluster.Job) bool {
	for budget := range j.Payer.Lineage() {
		spare := budget.GPULimit - budget.InUse - b.charged[charge{budget, false}]
		if j.Class == work.HP {
			spare = min(spare, budget.HPLimit-budget.HP-b.charged[charge{budget, true}])
		}
		if j.GPUs() > max(0, spare) {
			return false
		}
	}
	return true
}

// add seats a job on the first nodes of a group that holds it.
func (b *board) add(j *cluster.Job, pool *cluster.Pool, group work.Group) {
	missing := j.Workers
	for _, n := range pool.Nodes {
		if workers := min(missing, b.holds(n, j)); workers > 0 && groupOf(n, j) == group {
			st := b.site(n)
			st.workers, st.stale = append(st.workers, slices.Repeat([]*cluster.Job{j}, workers)...), true
			missing -= workers
		}
	}
	for budget := range j.Payer.Lineage() {
		b.charged[charge{budget, false}] += j.GPUs()
		if j.Class == work.HP {
			b.charged[charge{budget, true}] += j.GPUs()
		}
	}
	b.seated[j] = &policy.Start{Job: j, Pool: pool}
	b.order = append(b.order, b.seated[j])
}

// lift takes an attempt off the board, and counts the workers that then fit.
func (b *board) lift(a *cluster.Attempt, fits *count) {
	if b.lifted[a] {
		return
	}
	b.lifted[a] = true
	for _, slot := range a.Slots {
		st := b.site(b.state.Node(slot.Node))
		before := b.holds(st.node, fits.job)
		st.room.Give(slot)
		st.stale = true
		fits.add(st.node, b.holds(st.node, fits.job)-before)
	}
}

// putBack returns a lifted attempt to its slots, unless the seated jobs need them.
func (b *board) putBack(a *cluster.Attempt) {
	change := func(how func(*cluster.Room, work.Slot)) {
		for _, slot := range a.Slots {
			st := b.sites[b.state.Node(slot.Node)]
			how(&st.room, slot)
			st.stale = true
		}
	}
	change((*cluster.Room).Take)
	crowded := func(slot work.Slot) bool { return !b.sites[b.state.Node(slot.Node)].arrange(nil) }
	b.lifted[a] = slices.ContainsFunc(a.Slots, crowded)
	if b.lifted[a] {
		change((*cluster.Room).Give)
	}
}

func (b *board) holds(n *cluster.Node, j *cluster.Job) int {
	st := b.sites[n]
	switch {
	case st == nil:
		return holds(n, &n.Soon, j)
	case st.stale && !st.arrange(nil):
		return 0
	}
	return holds(n, &st.left, j)
}

func (b *board) site(n *cluster.Node) *site {
	if b.sites[n] == nil {
		b.sites[n] = &site{node: n, stale: true}
		b.sites[n].room.CopyFrom(&n.Soon)
	}
	return b.sites[n]
}

// arrange gives each seated worker a slot, which it shows to got unless that is nil, and reports whether all fit.
func (st *site) arrange(got func(*cluster.Job, work.Slot)) bool {
	st.left.CopyFrom(&st.room)
	for _, j := range st.workers {
		need := j.Worker.On(st.node.Size)
		if st.left.Fits(need) == 0 {
			return false
		}
		if slot := st.left.Carve(st.node.Node, need); got != nil {
			got(j, slot)
		}
	}
	st.stale = false
	return true
}

// starts gives the seated jobs their devices. A lifted attempt leaves for the first of them on its nodes.
func (b *board) starts() (starts []policy.Start) {
	if len(b.order) == 0 {
		return nil
	}
	for _, n := range b.state.Nodes() {
		if st := b.sites[n]; st != nil {
			st.arrange(func(j *cluster.Job, slot work.Slot) { b.seated[j].Slots = append(b.seated[j].Slots, slot) })
		}
	}
	for _, start := range b.order {
		if len(start.Slots) < start.Job.Workers {
			continue // Fractions are arranged greedily, which more room can, rarely, make worse.
		}
		for _, slot := range start.Slots {
			for _, a := range b.state.Node(slot.Node).Attempts {
				if b.lifted[a] {
					start.Victims, b.lifted[a] = append(start.Victims, a), false
				}
			}
		}
		starts = append(starts, *start)
	}
	return starts
}
