package cluster

import (
	"math"

	"github.com/ebb-scheduler/ebb/services/internal/work"
)

// CouldHold returns how many of a job's workers the pool would hold if all its nodes were ready and empty.
func (p *Pool) CouldHold(shape work.Shape) int { return p.couldHold(&shape, math.MaxInt, false) }

// Suits reports whether the pool would then hold the whole job.
func (p *Pool) Suits(shape work.Shape) bool {
	return p.couldHold(&shape, shape.Workers, false) >= shape.Workers
}

// ReadyCouldHold is CouldHold for the nodes that take work. It may stop counting once it has enough.
func (p *Pool) ReadyCouldHold(shape work.Shape, enough int) int {
	return p.couldHold(&shape, enough, true)
}

func (p *Pool) couldHold(shape *work.Shape, enough int, readyOnly bool) (workers int) {
	if !shape.Accepts(p.Name) {
		return 0
	}
	if shape.Selective() {
		return p.Count(*shape, enough, func(n *Node) int {
			if readyOnly && !n.TakesWork() {
				return 0
			}
			return n.CouldHold(shape.Worker)
		})
	}
	for _, k := range p.kinds {
		nodes := k.nodes
		if readyOnly {
			nodes = k.ready
		}
		workers += nodes * k.empty.Fits(shape.Worker.On(k.size))
	}
	return workers
}

// Count adds up the workers that fit on each node that a job may use, until it has enough.
func (p *Pool) Count(shape work.Shape, enough int, fits func(*Node) int) (workers int) {
	for _, n := range p.Nodes {
		if shape.Refuses(&n.Inventory) != work.NoMismatch {
			continue
		}
		if workers += fits(n); workers >= enough {
			break
		}
	}
	return workers
}

// CouldHold returns how many such workers the node would hold if it were empty.
func (n *Node) CouldHold(worker work.Resources) int { return n.kind.empty.Fits(worker.On(n.Size)) }
