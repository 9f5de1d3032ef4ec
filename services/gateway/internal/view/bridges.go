package view

import (
	"maps"
	"slices"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Bridges tells each bridge of its nodes, and of the jobs that it has to run.
type Bridges struct {
	*Cursor
	state       *cluster.State
	assignments *Assignments
	jobs        *Jobs
	followers   []*BridgeFollower
}

// A BridgeFollower collects what has changed for one bridge since it last asked.
type BridgeFollower struct {
	view    *Bridges
	bridge  work.Bridge
	jobs    map[work.JobID]bool
	nodes   map[work.NodeName]bool
	changed chan struct{}
}

// A BridgeUpdate is what a bridge is told. Its orders may still have to be given their variables.
type BridgeUpdate struct {
	*ebbv1.BridgeUpdate
	Environments map[work.EnvironmentKey][]*ebbv1.WorkerOrder
}

// Follow returns a follower to which everything is new. The caller must close it.
func (v *Bridges) Follow(bridge work.Bridge) *BridgeFollower {
	v.mu.Lock()
	defer v.mu.Unlock()
	f := &BridgeFollower{
		view: v, bridge: bridge, jobs: map[work.JobID]bool{}, nodes: map[work.NodeName]bool{},
		changed: make(chan struct{}, 1),
	}
	for j := range v.state.Jobs() {
		if v.bridgeOf(j) == bridge {
			f.jobs[j.ID] = true
		}
	}
	for _, n := range v.state.Nodes() {
		if n.Bridge == bridge {
			f.nodes[n.Node] = true
		}
	}
	v.followers = append(v.followers, f)
	return f
}

// Close ends the following.
func (f *BridgeFollower) Close() {
	f.view.mu.Lock()
	defer f.view.mu.Unlock()
	f.view.followers = slices.DeleteFunc(f.view.followers, func(other *BridgeFollower) bool { return other == f })
}

// Changed receives a value when Take has something new.
func (f *BridgeFollower) Changed() <-chan struct{} { return f.changed }

// Take returns what has changed, as of one commit.
func (f *BridgeFollower) Take() BridgeUpdate {
	v := f.view
	v.mu.RLock() // only the fold, which has the write lock, adds to the follower
	defer v.mu.RUnlock()
	u := BridgeUpdate{&ebbv1.BridgeUpdate{}, map[work.EnvironmentKey][]*ebbv1.WorkerOrder{}}
	for _, id := range slices.Sorted(maps.Keys(f.jobs)) {
		u.Jobs = append(u.Jobs, v.job(f.bridge, id, u.Environments))
	}
	for name := range f.nodes {
		if n := v.state.Node(name); n == nil || n.Bridge != f.bridge {
			u.RemovedNodes = append(u.RemovedNodes, string(name))
		} else {
			u.Nodes = append(u.Nodes,
				&ebbv1.BridgedNode{Inventory: codec.EncodeInventory(n.Inventory), Retiring: n.Retiring()})
		}
	}
	for _, t := range v.state.Config.NodeTemplates {
		if t.Bridge == f.bridge {
			u.Templates = append(u.Templates,
				&ebbv1.TemplateOrder{Template: codec.EncodeTemplate(t), Wanted: uint32(v.state.WantedNodes(t.Name))})
		}
	}
	f.jobs, f.nodes = map[work.JobID]bool{}, map[work.NodeName]bool{}
	return u
}

// BridgedJob returns what a bridge is told of a job, apart from its workers.
func BridgedJob(job *ebbv1.Job) *ebbv1.BridgedJob {
	told := &ebbv1.BridgedJob{
		Id: job.GetNumber(), Workload: job.GetWorkload(), State: job.GetState(), Reason: job.GetReason(),
	}
	for _, a := range job.GetAttempts() {
		if a.GetEndTime() != nil {
			told.LastAttempt = a.GetReason()
		}
	}
	return told
}

func (v *Bridges) job(
	bridge work.Bridge, id work.JobID, environments map[work.EnvironmentKey][]*ebbv1.WorkerOrder,
) *ebbv1.BridgedJob {
	told := &ebbv1.BridgedJob{Id: uint64(id)}
	j := v.state.Job(id)
	if record, ok := v.jobs.records.byID.Get(id); ok && record.job().GetWorkload() != nil {
		told = BridgedJob(record.job())
	}
	if j == nil || v.bridgeOf(j) != bridge {
		return told
	}
	told.Budget, told.Eligibility = j.Payer.Path, codec.EncodeEligibility(j.Eligibility)
	a := j.Attempt
	if a == nil {
		return told
	}
	for rank, slot := range a.Slots {
		order := v.assignments.order(a, rank)
		told.Workers = append(told.Workers, &ebbv1.BridgedWorker{Node: string(slot.Node), Order: order})
		if key := j.Environment.Key; rank == 0 && key != "" && !a.Started() && a.Stop == nil {
			environments[key] = append(environments[key], order)
		}
	}
	if a.Stop != nil {
		told.NoticeTime = codec.EncodeTime(a.Stop.NoticeAt)
	}
	told.LastReportTime = codec.EncodeTime(v.state.Node(a.Slots[0].Node).LastHeartbeat)
	return told
}

func (v *Bridges) bridgeOf(j *cluster.Job) work.Bridge {
	switch {
	case j == nil:
		return work.NoBridge
	case j.Workload != nil:
		return j.Workload.Bridge
	case j.Attempt != nil:
		return v.state.Node(j.Attempt.Slots[0].Node).Bridge
	}
	return work.NoBridge
}

// note must see an event before the state does, which forgets a job as it ends.
func (v *Bridges) note(e event.Event) {
	for _, f := range v.followers {
		if f.note(e) {
			select {
			case f.changed <- struct{}{}:
			default:
			}
		}
	}
}

func (f *BridgeFollower) note(e event.Event) (news bool) {
	state, id := f.view.state, event.JobOf(e)
	bridge := f.view.bridgeOf(state.Job(id))
	switch e := e.(type) {
	case event.ConfigApplied, event.NodesWanted:
		return true
	case event.NodeJoined:
		return f.noteNode(e.Node, e.Bridge)
	case event.NodeTraitsChanged, event.NodeRemoved, event.NodeDrainOrdered, event.NodeResumed:
		n := state.Node(event.NodesOf(e)[0])
		return n != nil && f.noteNode(n.Node, n.Bridge)
	case event.JobSubmitted:
		if e.Spec.Workload != nil {
			bridge = e.Spec.Workload.Bridge
		}
	case event.AttemptPlaced:
		if n := state.Node(e.Slots[0].Node); n != nil {
			bridge = n.Bridge
		}
	}
	if bridge == f.bridge {
		f.jobs[id] = true
	}
	return bridge == f.bridge
}

func (f *BridgeFollower) noteNode(name work.NodeName, bridge work.Bridge) bool {
	if bridge == f.bridge {
		f.nodes[name] = true
	}
	return bridge == f.bridge
}
