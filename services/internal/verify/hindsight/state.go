// Package hindsight answers questions about the past by replaying the event log, such as what state the cluster was in
// at some time, or what happened to a job. It reads either a live log or an export.
package hindsight

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

const maxQueue = 10_000

// State returns the cluster as it stood at a time or a position, or else at the end of the log.
func State(log codec.Commits, r *ebbv1.GetClusterStateRequest) (*ebbv1.ClusterState, error) {
	asked, wanted := r.GetTime(), r.GetPosition()
	if asked != nil && wanted != 0 {
		return nil, refusal.Invalid.Errorf("time and position are both given, expected one of them")
	}
	state := cluster.New()
	var position uint64
	var latest time.Time
	for commit, err := range log {
		if err != nil {
			return nil, err
		}
		if asked != nil && commit.Time.After(asked.AsTime()) {
			if position == 0 {
				return nil, refusal.Invalid.Errorf("time is %s, but the log begins at %s",
					stamp(asked.AsTime()), stamp(commit.Time))
			}
			latest = asked.AsTime() // the log vouches for it, since it goes on beyond
			break
		}
		if err := event.ApplyAll(state, commit.Time, commit.Events); err != nil {
			return nil, fmt.Errorf("commit %d: %w", commit.Position, err)
		}
		position, latest = commit.Position, unit.Later(latest, commit.Time)
		if position == wanted {
			break
		}
	}
	if wanted > position {
		return nil, refusal.Invalid.Errorf("position is %d, expected at most %d, the end of the log", wanted, position)
	}
	snapshot := describe(state)
	snapshot.Position, snapshot.Time = position, codec.EncodeTime(latest)
	return snapshot, nil
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

func describe(s *cluster.State) *ebbv1.ClusterState {
	snapshot := &ebbv1.ClusterState{
		ConfigRevision: s.Revision,
		Policy:         string(s.Config.Policy),
		Pools:          codec.Each(s.Pools(), describePool),
		Nodes:          codec.Each(s.Nodes(), describeNode),
	}
	slices.SortFunc(snapshot.Nodes, func(a, b *ebbv1.NodeSnapshot) int { return cmp.Compare(a.GetName(), b.GetName()) })
	for _, j := range slices.SortedFunc(s.Jobs(), func(a, b *cluster.Job) int { return cmp.Compare(a.ID, b.ID) }) {
		switch {
		case j.Attempt != nil:
			snapshot.Running = append(snapshot.Running, describeJob(j))
		case j.Hold != nil:
			snapshot.Holds = append(snapshot.Holds, describeJob(j))
		case len(snapshot.GetQueue()) < maxQueue:
			snapshot.Queue = append(snapshot.Queue, describeJob(j))
		default:
			snapshot.OmittedQueue++
		}
	}
	return snapshot
}

func describePool(p *cluster.Pool) *ebbv1.PoolSnapshot {
	pool := &ebbv1.PoolSnapshot{
		Pool:              string(p.Name),
		CapacityGpus:      p.Capacity.Float(),
		OwnerGpus:         (p.Claimed(work.HP) + p.Claimed(work.Budgeted)).Float(),
		SpotGpus:          p.Claimed(work.Spot).Float(),
		CostModelRevision: p.CostModel().Revision,
	}
	if p.Quota.Revision != 0 {
		pool.Quota = codec.EncodeEvent(event.QuotaPublished{Quota: p.Quota}).GetQuotaPublished()
	}
	return pool
}

func describeNode(n *cluster.Node) *ebbv1.NodeSnapshot {
	node := &ebbv1.NodeSnapshot{
		Name:     string(n.Node),
		Pool:     string(n.Pool),
		State:    ebbv1.NodeState(n.State),
		Draining: n.Draining(),
		Reason:   n.Reason,
		Gpus:     n.Size.GPUs.Float(),
		FreeGpus: n.Now.GPUs().Float(),
	}
	if n.Draining() {
		node.Reason = cmp.Or(n.Reason, n.Drain.Reason)
	}
	return node
}

func describeJob(j *cluster.Job) *ebbv1.JobSnapshot {
	job := &ebbv1.JobSnapshot{
		Id:        j.Place.Name(j.ID),
		Name:      j.Name,
		User:      j.User,
		Budget:    j.Payer.Path,
		Class:     ebbv1.Class(j.Class),
		Gpus:      j.GPUs().Float(),
		State:     ebbv1.State_STATE_QUEUED,
		Nodes:     names(work.NodesOf(j.Hold)),
		SinceTime: codec.EncodeTime(j.WaitingSince),
	}
	switch {
	case !j.Deferred:
	case j.Pause != nil:
		job.Reason = "held by " + j.Pause.Actor
	case j.Batch.Blocked() || j.Preceded():
		job.Reason = "it waits for a dependency"
	case !j.Batch.Full() && !j.BeginAt.IsZero():
		job.Reason = "it waits for its begin time"
	default:
		job.Reason = "its array is at its limit"
	}
	if j.PlannedStart != nil {
		job.Nodes = codec.Each(j.PlannedStart.KeptNodes, func(b work.KeptNode) string { return string(b.Node) })
	}
	if a := j.Attempt; a != nil {
		job.Attempt, job.Nodes, job.SinceTime = uint32(a.ID.Number), names(a.Nodes()), codec.EncodeTime(a.PlacedAt)
		switch {
		case a.Stop != nil:
			job.State, job.Reason = ebbv1.State_STATE_STOPPING, a.Stop.Reason
		case a.Started():
			job.State = ebbv1.State_STATE_RUNNING
		default:
			job.State = ebbv1.State_STATE_STARTING
		}
	}
	return job
}

func names(nodes []work.NodeName) []string {
	return codec.Each(nodes, func(name work.NodeName) string { return string(name) })
}
