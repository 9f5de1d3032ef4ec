package recording

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/replay"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

// A change is an event of the config, of a node or of a reservation to bring about.
type change struct {
	at time.Time
	event.Event
}

// noteChange records a change to the config, the nodes or the reservations, so that the simulation can repeat it.
//
// The simulation leaves out changes of hardware, withheld GPUs, and any silence that ended before the node was declared
// lost. For a faulty GPU, it repeats only the drain.
func (r *Recording) noteChange(at time.Time, e event.Event) {
	add := func(e event.Event) { r.changes = append(r.changes, change{at, e}) }
	switch e := e.(type) {
	case event.ConfigApplied:
		add(e)
	case event.NodeJoined:
		e.AgentID = ""
		first, known := r.hardware[e.Node]
		if !known {
			r.hardware[e.Node] = e.Inventory
		} else if first.Pool != e.Pool || first.Capacity() != e.Capacity() {
			r.refits++
		}
		add(r.joining(e.Node, e.Traits))
		if known {
			add(r.order(at, e.Node))
		}
	case event.ReservationCreated:
		r.reservations++
		add(e)
	case event.ReservationEnded:
		if e.Actor != "" {
			add(e)
		}
	case event.NodeTraitsChanged:
		add(r.joining(e.Node, e.Traits))
	case event.NodeLost:
		r.outages++
		add(r.order(at, e.Node))
	case event.NodeResized:
		r.refits++
	case event.NodeReturned, event.NodeRemoved, event.NodeDrainOrdered, event.NodeResumed:
		add(r.order(at, event.NodesOf(e)[0]))
	}
}

// joining keeps a node's first hardware, since it could not change under the work of a simulation.
func (r *Recording) joining(name work.NodeName, traits work.Traits) event.NodeJoined {
	inventory := r.hardware[name]
	if len(inventory.Devices) == len(r.state.Node(name).Devices) {
		inventory.Traits = traits
	}
	return event.NodeJoined{Inventory: inventory}
}

// order returns what keeps a simulated node as empty as the real one now is. Simulated nodes are
// never lost, so one that is lost or removed is drained at once.
func (r *Recording) order(at time.Time, name work.NodeName) event.Event {
	switch n := r.state.Node(name); {
	case n == nil || n.State == cluster.Lost:
		return event.NodeDrainOrdered{Node: name, Deadline: at}
	case n.Drain != nil:
		return n.Drain.NodeDrainOrdered
	}
	return event.NodeResumed{Node: name}
}

// script returns what was done to the cluster, with a variant's config and policy.
func (r *Recording) script(v Variant, t *trace.Trace) (script []replay.Change) {
	var before config.Budgets
	for _, c := range r.changes {
		var do func(time.Time, placement.Service) error
		switch e := c.Event.(type) {
		case event.ConfigApplied:
			next := e.Config
			next.Budgets = renamed(before, next.Budgets)
			if v.Config != nil {
				if before != nil {
					continue
				}
				next = *v.Config
				next.Budgets = t.Budgets(next.Budgets)
			}
			next.Policy, before = cmp.Or(v.Policy, next.Policy), e.Config.Budgets
			do = func(now time.Time, p placement.Service) error { return configure(now, p, next) }
		case event.NodeJoined:
			do = func(now time.Time, p placement.Service) error {
				_, err := p.Heartbeat(now, placement.Report{Inventory: e.Inventory})
				return err
			}
		case event.NodeDrainOrdered:
			if !e.Deadline.IsZero() {
				e.Deadline = unit.Later(e.Deadline, c.at)
			}
			do = func(now time.Time, p placement.Service) error { return p.Drain(now, e) }
		case event.NodeResumed:
			do = func(now time.Time, p placement.Service) error { return p.Resume(now, e.Node, e.Actor) }
		case event.ReservationCreated:
			asked := reservationRequest(e, r.paths[e.Budget])
			do = func(now time.Time, p placement.Service) error { return unlessRefused(p.Reserve(now, asked)) }
		case event.ReservationEnded:
			do = func(now time.Time, p placement.Service) error {
				return unlessRefused(p.DeleteReservation(now, e.Name, e.Actor))
			}
		}
		script = append(script, replay.Change{At: c.at.Sub(r.Start), Do: do})
	}
	return script
}

func reservationRequest(e event.ReservationCreated, budget string) work.ReservationRequest {
	asked := work.ReservationRequest{
		Name: e.Name, Budget: budget, GPUs: e.GPUs, Models: work.Models(e.Pool), Start: e.Start,
		Duration: e.End.Sub(e.Start), NoLending: e.NoLending, Actor: e.Actor,
	}
	if e.FixedNodes {
		names := codec.Each(e.Nodes, func(gpus work.ReservedGPUs) string { return string(gpus.Node) })
		asked.GPUs, asked.Nodes = 0, work.NodeSetOf(names)
	}
	return asked
}

// unlessRefused lets a simulation go on without a reservation that it could not keep.
func unlessRefused(err error) error {
	if _, refused := errors.AsType[*refusal.Error](err); refused {
		return nil
	}
	return err
}

// renamed says with formerly what a log says with ids.
func renamed(before, after config.Budgets) config.Budgets {
	paths := make(map[work.BudgetID]string, len(before))
	for _, b := range before {
		paths[b.ID] = b.Path
	}
	after = slices.Clone(after)
	for i, b := range after {
		if paths[b.ID] != b.Path {
			after[i].Formerly = paths[b.ID]
		}
	}
	return after
}

// configure takes every job that was taken then, whoever's it is and however long the queue. A budget
// that was removed stays for as long as the simulation still has jobs of it.
func configure(now time.Time, p placement.Service, next config.Config) error {
	diff, err := p.State().Config.DiffTo(next, p.State().Budgets.History())
	if err == nil {
		var busy trace.Trace
		for _, b := range diff.Removed() {
			if p.State().Busy(b.ID) {
				busy.Jobs = append(busy.Jobs, trace.Job{Budget: b.Path})
			}
		}
		next.Budgets = slices.Clone(next.Budgets)
		if len(busy.Jobs) > 0 {
			next.Budgets = busy.Budgets(next.Budgets)
		}
		for i := range next.Budgets {
			b := &next.Budgets[i]
			b.Members, b.MaxQueued, b.PerUser.MaxQueued = nil, 0, 0
		}
		_, err = p.Configure(now, next, "", "")
	}
	if err != nil {
		return fmt.Errorf("apply the config of %s: %w", now.Format(time.RFC3339), err)
	}
	return nil
}
