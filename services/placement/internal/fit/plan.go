// Package fit finds room for a job in a pool, either on idle GPUs or by evicting other jobs. It reads the cluster's
// state and changes nothing.
package fit

import (
	"cmp"
	"iter"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Plan is a slot for each worker of a job, and who must leave first.
type Plan struct {
	Slots   []work.Slot
	Victims []Victim
	Cost    money.Micros
	// NextBest is the cost of the best other plan that was found, or event.NoAlternative.
	NextBest        money.Micros
	NextBestVictims []work.AttemptID

	lastResorts int // the minimum runtimes that it breaks
}

// Compare is negative if p is the gentler plan: it breaks fewer minimum runtimes, or else costs less.
func (p *Plan) Compare(other *Plan) int {
	return cmp.Or(p.lastResorts-other.lastResorts, cmp.Compare(p.Cost, other.Cost))
}

// passOver records the best other plan that was found.
func (p *Plan) passOver(cost money.Micros, victims []Victim) {
	p.NextBest, p.NextBestVictims = cost, nil
	for _, v := range victims[:min(len(victims), event.MaxNextBestVictims)] {
		p.NextBestVictims = append(p.NextBestVictims, v.ID)
	}
}

// A Victim is an attempt to evict, and what that costs.
type Victim struct {
	*cluster.Attempt
	Cost money.Micros
}

// A Rank orders nodes for a job, lowest first. Ties go by health, and then by the order of joining.
type Rank [3]int

// A Preference ranks the nodes that have a profile.
type Preference func(work.Shape, cluster.Profile) Rank

// ranked yields the cells that may have room, the preferred first, and those that rank alike together.
func ranked(need *Need, prefer Preference) iter.Seq[[]*cluster.Cell] {
	return func(yield func([]*cluster.Cell) bool) {
		cells := roomyCells(need.Pool, need.Shape)
		compare := func(a, b *cluster.Cell) int {
			first, second := prefer(need.Shape, a.Profile), prefer(need.Shape, b.Profile)
			return slices.Compare(first[:], second[:])
		}
		slices.SortFunc(cells, compare)
		for len(cells) > 0 {
			tied := 1
			for tied < len(cells) && compare(cells[0], cells[tied]) == 0 {
				tied++
			}
			if !yield(cells[:tied]) {
				return
			}
			cells = cells[tied:]
		}
	}
}

// byHealth yields the nodes of cells that rank alike, the healthiest first or the riskiest first.
func byHealth(need *Need, cells []*cluster.Cell, riskiestFirst bool) iter.Seq[*cluster.Node] {
	return func(yield func(*cluster.Node) bool) {
		risky := func(nodes iter.Seq2[int, *cluster.Node]) bool {
			for _, n := range nodes {
				if slices.Contains(cells, n.Cell()) && !n.ClosedTo(need.Shape.Class, need.Now) && !yield(n) {
					return false
				}
			}
			return true
		}
		if riskiestFirst && !risky(slices.Backward(need.Pool.Risky)) {
			return
		}
		for n := range need.Pool.NodesIn(cells, need.Shape.Worker) {
			if n.Risk == nil && !yield(n) {
				return
			}
		}
		if !riskiestFirst {
			risky(slices.All(need.Pool.Risky))
		}
	}
}

// roomyCells returns the cells whose nodes have the GPUs for a worker, or none if they do not add
// up to the whole job. That is how most jobs that must wait are turned away without a node being
// looked at.
func roomyCells(pool *cluster.Pool, shape work.Shape) (cells []*cluster.Cell) {
	devices := shape.Worker.GPUs.Devices()
	whole := devices > 0 && shape.Worker.GPUs.Whole()
	workers := 0
	for _, cell := range pool.Cells() {
		if !isRoomy(cell, shape.Worker.GPUs) {
			continue
		}
		cells = append(cells, cell)
		if whole {
			workers += cell.Count * shape.OnOneNode(cell.Free/devices)
		}
	}
	if whole && workers < shape.Workers {
		return nil
	}
	return cells
}

// fill carves as many of the job's remaining workers out of a node's room as it holds, up to a limit.
func fill(slots []work.Slot, shape work.Shape, node *cluster.Node, room *cluster.Room, limit int) []work.Slot {
	need := shape.Worker.On(node.Size)
	for range min(room.Fits(need), limit, shape.Workers-len(slots)) {
		slots = append(slots, room.Carve(node.Node, need))
	}
	return slots
}

func isRoomy(cell *cluster.Cell, gpus unit.GPUs) bool {
	return cell.Count > 0 && (cell.Free >= gpus.Devices() || (cell.Split && !gpus.Whole()))
}

// MightBeIdle is a quick test, on GPUs alone, that some node has idle room for one worker.
func MightBeIdle(pool *cluster.Pool, shape *work.Shape) bool {
	return slices.ContainsFunc(pool.Cells(), func(cell *cluster.Cell) bool { return isRoomy(cell, shape.Worker.GPUs) })
}
