package view

import (
	"slices"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/observe"
)

// Assignments says which workers each node should run.
type Assignments struct {
	*Cursor
	state   *cluster.State
	watched watchers[work.NodeName] // woken when the node's orders may have changed
}

// Orders are every worker that a node should have.
type Orders struct {
	*ebbv1.Assignment
	// Environments lists the workers that are still to be given their variables.
	Environments map[work.EnvironmentKey][]*ebbv1.WorkerOrder
	// Mark is the commit that they reflect.
	Mark events.Mark
	// Joined is whether the node is in the cluster, and Extension the maintenance lease that it may hold.
	Joined    bool
	Extension cluster.Extension
}

// Assignment returns every worker that a node should have, and a channel that closes when that
// may have changed.
func (v *Assignments) Assignment(name work.NodeName) (Orders, <-chan struct{}) {
	v.mu.Lock()
	defer v.mu.Unlock()
	orders := Orders{
		Assignment:   &ebbv1.Assignment{Position: v.position},
		Environments: map[work.EnvironmentKey][]*ebbv1.WorkerOrder{},
		Mark:         v.mark,
	}
	if n := v.state.Node(name); n != nil {
		orders.Joined, orders.Extension = true, n.Extension
		for _, a := range n.Attempts {
			for rank, slot := range a.Slots {
				if slot.Node == name {
					orders.add(v.order(a, rank), a.Job.Environment.Key)
				}
			}
		}
	}
	return orders, v.watched.watch(name)
}

func (o Orders) add(order *ebbv1.WorkerOrder, key work.EnvironmentKey) {
	o.Workers = append(o.Workers, order)
	if key != "" && !order.GetStarted() && !order.GetStop() {
		o.Environments[key] = append(o.Environments[key], order)
	}
}

func (v *Assignments) order(a *cluster.Attempt, rank int) *ebbv1.WorkerOrder {
	o := &ebbv1.WorkerOrder{
		Attempt: codec.EncodeAttemptID(a.ID),
		Worker:  uint32(rank),
		Workers: uint32(a.Job.Workers),
		Devices: codec.EncodeDevices(a.Slots[rank].Devices),
		Signal:  string(a.Job.Signal),
		Notice:  durationpb.New(a.Job.Notice),
		Requeue: a.Job.Requeue,
		Started: a.Started(),
		Stop:    a.Stop != nil,
		Array:   codec.EncodeArrayPlace(a.Job.Place),

		User:        a.Job.User,
		UnixUser:    v.state.Config.Users.UnixUser(a.Job.User),
		CpuMillis:   int64(a.Slots[rank].CPUs),
		MemoryBytes: int64(a.Slots[rank].Memory),
	}
	if !o.GetStarted() && !o.GetStop() {
		o.Command, o.WorkingDir, o.Image = a.Job.Command, a.Job.WorkingDir, string(a.Job.Image)
		if v.state.Node(a.Slots[rank].Node).Bridge == work.NoBridge { // pods find each other by name
			o.Gang, o.Port = v.gang(a), uint32(a.Rendezvous.Port)
		}
		o.Output, o.OutputName, o.Workspace = string(a.Job.Output), a.Job.Name, a.Job.Workspace != nil
		o.Slurm, o.RanBefore = codec.EncodeSlurm(a.Job.Slurm), a.Job.HasStarted
		if a.Job.Trace != (work.Trace{}) {
			o.Traceparent = codec.EncodeTrace(observe.Placing(a.Job.Trace, a.ID))
		}
	}
	if slurm := a.Job.Slurm; slurm != nil {
		o.WarnAfter = codec.EncodeDuration(slurm.Warning.After(a.Job.TimeLimit))
	}
	if a.Stop != nil {
		o.StopOutcome, o.StopReason = ebbv1.Outcome(a.Stop.Outcome), a.Stop.Reason
		if a.Stop.KillAt.Before(a.Stop.NoticeAt.Add(a.Job.Notice)) {
			// By the log's time, so that this machine's clock cannot cut it shorter still.
			o.KillWithin = durationpb.New(max(0, a.Stop.KillAt.Sub(v.state.Now())))
		}
	}
	o.Terminal = codec.EncodeTerminalSize(a.Job.Terminal)
	if o.GetTerminal() != nil && o.GetStop() && (a.Stop.Outcome == work.Cancelled || a.Job.Requeuing) {
		o.Notice = durationpb.New(min(a.Job.Notice, work.HangUpGrace)) // a shell would sit out all its notice
	}
	return o
}

func (v *Assignments) gang(a *cluster.Attempt) (nodes []*ebbv1.GangNode) {
	for rank, slot := range a.Slots {
		if rank == 0 || slot.Node != a.Slots[rank-1].Node {
			nodes = append(nodes, &ebbv1.GangNode{Address: string(v.state.Node(slot.Node).Address)})
		}
		node := nodes[len(nodes)-1]
		node.Workers++
		if a.Job.Slurm != nil {
			node.Name, node.CpuMillis, node.Gpus = string(slot.Node), int64(slot.CPUs), uint32(len(slot.Devices))
		}
	}
	return nodes
}

// EnvironmentOf returns the key of the variables of an attempt that has not ended.
func (v *Assignments) EnvironmentOf(id work.AttemptID) (work.EnvironmentKey, bool) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	j := v.state.Job(id.Job)
	if j == nil || j.Attempt == nil || j.Attempt.ID != id {
		return "", false
	}
	return j.Environment.Key, true
}

// HasWorkToKeep reports whether a maintenance lease would keep any job running.
func (v *Assignments) HasWorkToKeep() bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return slices.ContainsFunc(v.state.Nodes(), (*cluster.Node).Extendable)
}

// wake tells the nodes whose orders an event may change. It must see the event before the state does, which forgets
// where an attempt ran as it ends.
func (v *Assignments) wake(e event.Event) {
	var slots []work.Slot
	if j := v.state.Job(event.JobOf(e)); j != nil && j.Attempt != nil {
		slots = j.Attempt.Slots
	}
	switch e := e.(type) {
	case event.AttemptPlaced:
		slots = e.Slots
	case event.LeasesExtended:
		for name := range v.watched {
			v.watched.wake(name)
		}
	}
	for _, slot := range slots {
		v.watched.wake(slot.Node)
	}
}
