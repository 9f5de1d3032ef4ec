package view

import (
	"slices"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// An array is what its jobs share, and running counts of them.
type array struct {
	work.Array
	id           work.JobID
	size         int
	recorded     int // how many of its jobs still have a record
	spec         work.Spec
	dependencies []work.Dependency
	last         *jobRecord // shown for the whole, since it is the last to start and so follows most updates

	states   [ebbv1.State_STATE_CANCELLED + 1]int
	paused   int
	progress work.Tally
	endedAt  time.Time
}

// arrayFor counts a job into its array. That is nil for a lone job, and while its first job is unknown.
func (s *JobRecords) arrayFor(e event.JobSubmitted) *array {
	if e.Place.ID == e.Job {
		if s.arrays == nil {
			s.arrays = map[work.JobID]*array{}
		}
		s.arrays[e.Job] = &array{
			Array: e.Array, id: e.Job, size: e.Place.Size, spec: e.Spec, dependencies: e.Dependencies,
		}
	}
	a := s.arrays[e.Place.ID]
	if a != nil {
		a.recorded++
	}
	return a
}

// count adds a job to the totals, or with -1 takes it out. The array may be nil.
func (a *array) count(job *ebbv1.Job, sign int) {
	if a == nil {
		return
	}
	a.states[job.GetState()] += sign
	if job.GetHeldBy() != "" {
		a.paused += sign
	}
	p := progress(job)
	a.progress.Jobs += sign
	a.progress.Started += sign * p.Started
	a.progress.Ended += sign * p.Ended
	a.progress.Unsuccessful += sign * p.Unsuccessful
	a.progress.NeverStarted += sign * p.NeverStarted
	a.endedAt = unit.Later(a.endedAt, codec.DecodeTime(job.GetEndTime()))
}

func progress(job *ebbv1.Job) work.Tally {
	p := work.Tally{Jobs: 1}
	if slices.ContainsFunc(job.GetAttempts(), func(a *ebbv1.Attempt) bool { return a.GetStartTime() != nil }) {
		p.Started = 1
	}
	if Ended(job.GetState()) {
		p.End(work.Ending(job.GetState()), p.Started > 0)
	}
	return p
}

func (a *array) state() ebbv1.State {
	switch queued := a.states[ebbv1.State_STATE_QUEUED]; {
	case a.progress.Ended+queued < a.size:
		return ebbv1.State_STATE_RUNNING
	case queued > 0:
		return ebbv1.State_STATE_QUEUED
	case a.states[ebbv1.State_STATE_FAILED] > 0:
		return ebbv1.State_STATE_FAILED
	case a.states[ebbv1.State_STATE_CANCELLED] > 0:
		return ebbv1.State_STATE_CANCELLED
	}
	return ebbv1.State_STATE_SUCCEEDED
}

// Orphans returns the arrays of which some jobs are here without the first, which has their contract.
func (s *JobRecords) Orphans() (arrays []work.JobID) {
	s.byID.Scan(func(_ work.JobID, record *jobRecord) bool {
		if place := record.job().GetArrayPlace(); place != nil && record.array == nil {
			arrays = append(arrays, work.JobID(place.GetId()))
		}
		return true
	})
	return slices.Compact(arrays)
}

// Array returns as one job an array that has an unfinished or recent job, or nil.
func (v *Jobs) Array(id work.JobID) *Job { return v.ArrayFrom(&v.records, id) }

// ArrayFrom returns one out of records that have had all its jobs, or nil.
func (v *Jobs) ArrayFrom(records *JobRecords, id work.JobID) *Job {
	v.mu.RLock()
	defer v.mu.RUnlock()
	a := records.arrays[id]
	if a == nil || a.progress.Jobs < a.size {
		return nil
	}
	job := v.show(a.last)
	job.Id, job.Number, job.State, job.RetriesLeft = id.String(), uint64(id), a.state(), job.GetRetries()
	job.ArrayPlace, job.Attempts, job.Reason, job.ExitCode, job.EndTime = nil, nil, "", nil, nil
	if Ended(job.GetState()) {
		job.EndTime = codec.EncodeTime(a.endedAt)
	}
	if a.paused < a.size-a.progress.Ended {
		job.HeldBy = ""
	}
	job.Array = &ebbv1.ArraySummary{Indexes: string(a.Indexes), Size: uint32(a.size), Limit: uint32(a.Limit)}
	for state, jobs := range a.states {
		if jobs > 0 {
			job.Array.Counts = append(job.Array.Counts, &ebbv1.StateCount{
				State: ebbv1.State(state), Jobs: uint32(jobs),
			})
		}
	}
	owner := authz.Ownership{Owner: a.last.owner.Owner}
	return &Job{Job: job, Ownership: owner, Progress: a.progress, Indexes: a.Indexes}
}

// FirstWaiting returns the first of an array's jobs that has no attempt, or 0.
func (v *Jobs) FirstWaiting(array work.JobID) work.JobID {
	v.mu.RLock()
	defer v.mu.RUnlock()
	for id, b := array, v.state.Batches.ByID(array); b != nil && id < array+work.JobID(b.Progress.Jobs); id++ {
		if j := v.state.Job(id); j != nil && j.Attempt == nil {
			return id
		}
	}
	return 0
}

// Lasts reports whether any job of a target has yet to end.
func (v *Jobs) Lasts(t work.Target) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	_, live := v.state.Progress(t)
	return live
}

// Awaits returns the dependencies that an unfinished job or array still waits for. All its others have been met.
// It reports false for one that has ended, or is about to because of a dependency.
func (v *Jobs) Awaits(t work.Target) ([]work.Dependency, bool) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	b := v.state.Batches.ByID(t.Job)
	if !t.Whole {
		j := v.state.Job(t.Job)
		if j == nil || j.Batch == nil {
			return nil, j != nil
		}
		b = j.Batch
	}
	if b == nil || b.Doom != nil {
		return nil, false
	}
	return slices.Clone(b.Awaits), true
}
