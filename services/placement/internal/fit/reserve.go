package fit

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Reservation is where and when a job will be able to start, if those nodes are kept for it.
type Reservation struct {
	ReservedNodes []work.ReservedNode
	DueAt         time.Time
	Displaces     []work.AttemptID
	Estimated     bool
}

// Reserve finds the nodes that will hold the job soonest, of those that it may have. It returns
// nil if no departure in sight makes room.
func Reserve(need Need, may func(*cluster.Node) bool) *Reservation {
	var list openingList
	hpStays := !need.Estimating && !need.Pool.HasTimedHP()
	for _, node := range need.inScope() {
		if hpStays && node.Size.GPUs-node.Staying(work.HP) < need.Shape.Worker.GPUs {
			continue
		}
		if node.State == cluster.Ready && node.Drain == nil && !need.excludes(node) && may(node) {
			list.add(&need, node, need.Shape.Workers)
		}
	}
	openings := soonest(list.openings, need.Shape.Workers)
	if openings == nil {
		return nil
	}
	f, berthOn := &Reservation{DueAt: openings[len(openings)-1].at, Estimated: need.Estimating}, map[*cluster.Node]int{}
	for _, o := range openings {
		if i, ok := berthOn[o.node]; ok {
			f.ReservedNodes[i].Workers += o.workers
			continue
		}
		berthOn[o.node], f.ReservedNodes = len(f.ReservedNodes), append(f.ReservedNodes,
			work.ReservedNode{Node: o.node.Node, Workers: o.workers})
		for _, a := range o.node.Attempts {
			if a.Job.Class == work.Budgeted && need.Shape.Class == work.Budgeted &&
				!need.rights().From(a, need.Now).IsZero() && !slices.Contains(f.Displaces, a.ID) {
				f.Displaces = append(f.Displaces, a.ID)
			}
		}
	}
	return f
}

// ReadyAt returns when the nodes of the job's reservation will hold it as things stand now, or the
// zero time if they will not.
func ReadyAt(need Need, r *cluster.Reservation, nodes func(work.NodeName) *cluster.Node) time.Time {
	holder := need.ofHolder(r)
	holder.InLane = need.InLane
	list := openingList{openings: make([]opening, 0, len(r.ReservedNodes))}
	for _, reserved := range r.ReservedNodes {
		if node := nodes(reserved.Node); node.State == cluster.Ready && node.Drain == nil &&
			node.Pool == need.Pool.Name {
			list.add(&holder, node, reserved.Workers)
		}
	}
	openings := soonest(list.openings, r.Job.Workers)
	if openings == nil {
		return time.Time{}
	}
	return openings[len(openings)-1].at
}

// ofHolder returns the need of a reservation's job, with the rights that the reservation gives it.
func (need *Need) ofHolder(r *cluster.Reservation) Need {
	now := need.Now
	holder := Need{Now: now, Pool: need.Pool, Shape: r.Job.Shape, Estimating: r.Estimated, Foresight: need.Foresight}
	holder.Lane, holder.InLane = need.Lane, r.Job.Class == work.HP
	holder.Displaces = func(a *cluster.Attempt) time.Time {
		if !r.Displaces(a) {
			return time.Time{}
		}
		return a.SlicedAfter(now)
	}
	return holder
}

// An opening is room for more of the job's workers on a node, from a time on.
type opening struct {
	at      time.Time
	node    *cluster.Node
	workers int
}

type departure struct {
	at      time.Time
	attempt *cluster.Attempt
}

// departures returns when each attempt on a node can be out of the job's way, the soonest first.
// It reuses the memory of into.
func (need *Need) departures(node *cluster.Node, into []departure) []departure {
	all := into[:0]
	for _, a := range node.Attempts {
		at := unit.Earlier(need.rights().From(a, need.Now), a.TimeLimitAt(need.Now))
		if need.Estimating {
			at = unit.Earlier(at, need.Foresight.End(a))
		}
		if a.Stop == nil && !at.IsZero() {
			all = append(all, departure{unit.Later(at, need.Now), a})
		}
	}
	slices.SortStableFunc(all, func(a, b departure) int { return a.at.Compare(b.at) })
	return all
}

func (need *Need) roomAt(node *cluster.Node, at time.Time) (room cluster.Room) {
	need.view(&room, node, &node.Soon)
	for _, d := range need.departures(node, nil) {
		if !d.at.After(unit.Later(at, need.Now)) {
			d.leave(node, &room)
		}
	}
	return room
}

func (d departure) leave(node *cluster.Node, room *cluster.Room) {
	for _, slot := range d.attempt.SlotsOn(node.Node) {
		room.Give(slot)
	}
}

// An openingList gathers the openings of one node after another.
type openingList struct {
	openings []opening
	// Scratch:
	room       cluster.Room
	departures []departure
}

func (l *openingList) add(need *Need, node *cluster.Node, most int) {
	need.view(&l.room, node, &node.Soon)
	worker, held := need.Shape.Worker.On(node.Size), 0
	note := func(at time.Time) {
		if fits := min(most, l.room.Fits(worker)); fits > held {
			l.openings, held = append(l.openings, opening{at, node, fits - held}), fits
		}
	}
	note(need.Now)
	if held == most {
		return
	}
	l.departures = need.departures(node, l.departures)
	for _, d := range l.departures {
		d.leave(node, &l.room)
		note(d.at)
	}
}

// soonest returns the first openings that add up to so many workers, or nil if all do not.
func soonest(openings []opening, workers int) []opening {
	slices.SortStableFunc(openings, func(a, b opening) int { return a.at.Compare(b.at) })
	for i := range openings {
		if openings[i].workers >= workers {
			openings[i].workers = workers
			return openings[:i+1]
		}
		workers -= openings[i].workers
	}
	return nil
}
