package packing

import (
	"iter"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// AnyDevices is the choice of device for a worker that asks for no fraction.
const AnyDevices = -1

// A Choice is the best place for a worker on one node. A lower score is better.
type Choice struct{ Score, Device int }

// A Rule is a way of scoring.
type Rule struct {
	sizes func(*Mix) []size
	gauge func([]size, model) gauge
}

// A model is the nodes of one pool and size.
type model struct {
	pool work.Pool
	size work.Resources
}

// A gauge is a rule, worked out for one mix and one model of node.
type gauge interface {
	choose(node *cluster.Node, room *cluster.Room, worker work.Resources) Choice
}

// A Scorer applies a rule to a mix as that changes.
type Scorer struct {
	rule     Rule
	mix      *Mix
	revision int
	sizes    []size
	gauges   map[model]gauge
	// Nodes that are scored in a row are mostly alike.
	lastModel model
	lastGauge gauge
}

// Of returns the rule's scorer for a mix.
func (r Rule) Of(mix *Mix) *Scorer { return &Scorer{rule: r, mix: mix} }

// Choose scores a worker that fits in some of a node's room. It leaves the room as it was.
func (s *Scorer) Choose(node *cluster.Node, room *cluster.Room, worker work.Resources) Choice {
	if s.gauges == nil || s.revision != s.mix.revision {
		s.revision, s.sizes, s.gauges, s.lastGauge = s.mix.revision, s.rule.sizes(s.mix), map[model]gauge{}, nil
	}
	if m := (model{node.Pool, node.Size}); s.lastGauge == nil || m != s.lastModel {
		if s.gauges[m] == nil {
			s.gauges[m] = s.rule.gauge(s.sizes, m)
		}
		s.lastModel, s.lastGauge = m, s.gauges[m]
	}
	return s.lastGauge.choose(node, room, worker)
}

// trials yields each different place for a worker, in the order of the devices, with the room as
// the worker would leave it. At the end the room is as it was.
func trials(room *cluster.Room, worker work.Resources) iter.Seq[int] {
	return func(yield func(device int) bool) {
		try := func(choice int, devices ...int) bool {
			slot := work.Slot{Devices: devices, Resources: worker}
			room.Take(slot)
			more := yield(choice)
			room.Give(slot)
			return more
		}
		if worker.GPUs.Whole() {
			devices := make([]int, 0, 8)
			for i, free := range room.Devices {
				if free == unit.GPU && len(devices) < worker.GPUs.Devices() {
					devices = append(devices, i)
				}
			}
			try(AnyDevices, devices...)
			return
		}
		for i, free := range room.Devices {
			if free >= worker.GPUs && !slices.Contains(room.Devices[:i], free) && !try(i, i) {
				return
			}
		}
	}
}

// upTo returns how many of some ascending values are at most a limit.
func upTo[T ~int64](values []T, limit T) int {
	n, _ := slices.BinarySearch(values, limit+1)
	return n
}
