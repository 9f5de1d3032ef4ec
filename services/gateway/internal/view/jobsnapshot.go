package view

import (
	"maps"
	"slices"

	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/codec/facts"
	"github.com/ebb-scheduler/ebb/services/internal/codec/snapshotv1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

func (v *Jobs) snapshot() *snapshotv1.ViewJobs {
	s := &snapshotv1.ViewJobs{
		Jobs:     codec.Each(v.records.byID.Values(), (*jobRecord).snapshot),
		Finished: codec.Each(v.finished, func(id work.JobID) uint64 { return uint64(id) }),
		Arrays: codec.EachEntry(v.records.arrays, func(id work.JobID, a *array) (uint64, *snapshotv1.ViewArray) {
			return uint64(id), a.snapshot()
		}),
	}
	for _, node := range slices.Sorted(maps.Keys(v.gpus)) {
		for _, set := range v.gpus[node] {
			s.GpuSets = append(s.GpuSets,
				&snapshotv1.ViewGpuSet{Node: string(node), SinceTime: codec.EncodeTime(set.since), GpuUuids: set.uuids})
		}
	}
	return s
}

func (v *Jobs) restore(s *snapshotv1.ViewJobs) {
	v.finished = codec.Each(s.GetFinished(), func(id uint64) work.JobID { return work.JobID(id) })
	v.records.arrays = codec.EachEntry(s.GetArrays(), restoreArray)
	for _, job := range s.GetJobs() {
		r := restoreJob(job)
		id := work.JobID(job.GetJob().GetNumber())
		if a := v.records.arrays[work.JobID(job.GetJob().GetArrayPlace().GetId())]; a != nil {
			r.array = a
			a.recorded++
			if id == a.id+work.JobID(a.progress.Jobs)-1 {
				a.last = r
			}
		}
		v.records.byID.Load(id, r)
	}
	for _, set := range s.GetGpuSets() {
		node := work.NodeName(set.GetNode())
		v.gpus[node] = append(v.gpus[node], gpuSet{codec.DecodeTime(set.GetSinceTime()), set.GetGpuUuids()})
	}
}

func (r *jobRecord) snapshot() *snapshotv1.ViewJob {
	return &snapshotv1.ViewJob{
		Job: r.job(), BudgetId: uint32(r.owner.Budget),
		Moves: codec.Each(r.owner.Moves, func(m authz.Move) *snapshotv1.ViewJobMove {
			return &snapshotv1.ViewJobMove{
				FromBudgetId: uint32(m.From), Time: codec.EncodeTime(m.At), Attempts: uint32(m.Attempts),
			}
		}),
	}
}

func restoreJob(s *snapshotv1.ViewJob) *jobRecord {
	r := &jobRecord{owner: authz.Ownership{
		Owner: authz.Owner{Budget: work.BudgetID(s.GetBudgetId()), User: s.GetJob().GetUser()},
		Moves: codec.Each(s.GetMoves(), func(m *snapshotv1.ViewJobMove) authz.Move {
			return authz.Move{
				From: work.BudgetID(m.GetFromBudgetId()), At: codec.DecodeTime(m.GetTime()),
				Attempts: int(m.GetAttempts()),
			}
		}),
	}}
	r.store(s.GetJob())
	return r
}

func (a *array) snapshot() *snapshotv1.ViewArray {
	return &snapshotv1.ViewArray{
		Indexes: string(a.Indexes), Limit: uint32(a.Limit), Size: uint32(a.size), Spec: codec.EncodeSpec(a.spec),
		Dependencies: codec.Each(a.dependencies, codec.EncodeDependency), LastJob: a.last.snapshot(),
		JobsByState: codec.Each(a.states[:], func(jobs int) uint32 { return uint32(jobs) }),
		HeldJobs:    uint32(a.paused), Progress: facts.EncodeProgress(a.progress),
		LastEndTime: codec.EncodeTime(a.endedAt),
	}
}

func restoreArray(id uint64, s *snapshotv1.ViewArray) (work.JobID, *array) {
	a := &array{
		Array: work.Array{Indexes: work.Indexes(s.GetIndexes()), Limit: int(s.GetLimit())},
		id:    work.JobID(id), size: int(s.GetSize()), spec: codec.DecodeSpec(s.GetSpec()),
		dependencies: codec.Each(s.GetDependencies(), codec.DecodeDependency), last: restoreJob(s.GetLastJob()),
		paused: int(s.GetHeldJobs()), endedAt: codec.DecodeTime(s.GetLastEndTime()),
		progress: facts.DecodeProgress(s.GetProgress()),
	}
	a.last.array = a
	copy(a.states[:], codec.Each(s.GetJobsByState(), func(jobs uint32) int { return int(jobs) }))
	return a.id, a
}
