package view

import (
	"slices"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Jobs shows every job that is unfinished or could be reopened, and the most recently finished ones.
type Jobs struct {
	*Cursor
	state       *cluster.State
	paths       budgetPaths
	records     JobRecords
	finished    []work.JobID // those in records that have ended for good, oldest first
	maxFinished int
	gpus        gpuHistory
}

func (v *Jobs) apply(at time.Time, e event.Event) error {
	if err := v.records.Apply(at, e); err != nil {
		return err
	}
	switch e := e.(type) {
	case event.NodeJoined:
		if e.Bridge == work.NoBridge { // the kubelet chooses the GPUs, so Ebb knows no UUIDs
			v.gpus.note(at, e.Inventory)
		}
	case event.JobEnded:
		if !e.Reopenable {
			v.finished = append(v.finished, e.Job)
		}
	}
	v.finished = append(v.finished, v.state.Failures.Expired()...)
	for len(v.finished) > v.maxFinished {
		v.records.forget(v.finished[0])
		v.finished = v.finished[1:]
	}
	return nil
}

// JobUpTo returns the highest id that names a job, up to an id, or 0. A repair or a restore skips some.
func (v *Jobs) JobUpTo(id work.JobID) work.JobID {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.state.GivenUpTo(id)
}

// HasAllSince reports whether every job that ended at or after a time is still held here.
func (v *Jobs) HasAllSince(since time.Time) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if work.JobID(v.records.byID.Len()) == v.state.LastJob {
		return true
	}
	if len(v.finished) == 0 {
		return false
	}
	oldest, _ := v.records.byID.Get(v.finished[0])
	if oldest == nil {
		return false
	}
	end := oldest.job().GetEndTime()
	return end != nil && end.AsTime().Before(since)
}

// A Job is a copy of one as the API shows it, and whose it is.
type Job struct {
	*ebbv1.Job
	authz.Ownership
	Progress work.Tally
	Indexes  work.Indexes // of the array that it is, or is in
}

// AsSeenBy removes from a job the attempts that it had under budgets that a caller may not see, and returns it.
func (v *Jobs) AsSeenBy(c authz.Caller, job *Job) *ebbv1.Job {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if c.Role == event.RoleBilling {
		return forBilling(job.Job)
	}
	return v.withVisibleAttempts(c, job.Job, job.Ownership)
}

// forBilling leaves out what a job runs, which has no bearing on its charges.
func forBilling(job *ebbv1.Job) *ebbv1.Job {
	job.Command, job.EnvNames, job.WorkingDir, job.Output, job.Image, job.Slurm = nil, nil, "", "", "", nil
	return job
}

func (v *Jobs) withVisibleAttempts(c authz.Caller, job *ebbv1.Job, o authz.Ownership) *ebbv1.Job {
	job.Attempts = slices.DeleteFunc(job.GetAttempts(), func(a *ebbv1.Attempt) bool {
		return !c.Sees(o.OfAttempt(int(a.GetNumber())), v.state)
	})
	return job
}

// Job returns an unfinished or recent job, or nil.
func (v *Jobs) Job(id work.JobID) *Job { return v.JobFrom(&v.records, id) }

// JobFrom returns a job out of some records, or nil.
func (v *Jobs) JobFrom(records *JobRecords, id work.JobID) *Job {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if record, ok := records.byID.Get(id); ok {
		job := &Job{Job: v.show(record), Ownership: record.owner}
		job.Progress = progress(job.Job)
		if record.array != nil {
			job.Indexes = record.array.Indexes
		}
		return job
	}
	return nil
}

func (v *Jobs) show(r *jobRecord) *ebbv1.Job {
	job := r.copy()
	job.Budget, job.UnixUser = v.paths[r.owner.Budget], v.state.Config.Users.UnixUser(job.GetUser())
	if r.array != nil {
		job.Dependencies = codec.Each(r.array.dependencies, dependency)
	}
	for _, a := range job.GetAttempts() {
		v.gpus.addUUIDs(a)
	}
	return job
}

// AddControls tells a caller what they may do to an unfinished job, and what is being done to it already.
func (v *Jobs) AddControls(c authz.Caller, id work.JobID, job *ebbv1.Job) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if job.GetArray() != nil && v.state.Batches.ByID(id) != nil { // its first job may be long gone
		spec := v.state.Batches.ByID(id).Spec
		job.MayCancel = !Ended(job.GetState()) &&
			c.RightTo(authz.Owner{Budget: spec.Budget, User: spec.User}, v.state) == authz.Cancel
		return
	}
	if j := v.state.Job(id); j != nil {
		job.MayCancel = c.RightTo(authz.Owner{Budget: j.Budget, User: j.User}, v.state) == authz.Cancel
		job.Cancelling = j.Cancelled
		if j.Attempt != nil && j.Attempt.Stop != nil {
			job.KillTime = codec.EncodeTime(j.Attempt.Stop.KillAt)
		}
	}
}

// Contract returns a job that has not been submitted, as the API shows it.
func (v *Jobs) Contract(spec work.Spec) *ebbv1.Job {
	v.mu.RLock()
	defer v.mu.RUnlock()
	job := contract(spec)
	job.Budget = v.paths[spec.Budget]
	return job
}

// WasOn reports whether a worker of an unfinished or recent job was placed on a node.
func (v *Jobs) WasOn(id work.WorkerID, node work.NodeName) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	record, ok := v.records.byID.Get(id.Attempt.Job)
	if !ok {
		return false
	}
	attempts := record.job().GetAttempts()
	if id.Attempt.Number < 1 || id.Attempt.Number > len(attempts) {
		return false
	}
	workers := attempts[id.Attempt.Number-1].GetWorkers()
	return id.Rank < len(workers) && workers[id.Rank].GetNode() == string(node)
}

// Shows reports whether a job is unfinished or recent, and a caller may see it.
func (v *Jobs) Shows(c authz.Caller, id work.JobID) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	record, ok := v.records.byID.Get(id)
	return ok && c.Sees(record.owner.Owner, v.state)
}

// A gpuHistory has the GPUs that each node has had, oldest first. It turns a slot's indices into UUIDs.
type gpuHistory map[work.NodeName][]gpuSet

type gpuSet struct {
	since time.Time
	uuids []string
}

func (h gpuHistory) note(at time.Time, inventory work.Inventory) {
	if past := h[inventory.Node]; len(past) == 0 || !slices.Equal(past[len(past)-1].uuids, inventory.Devices) {
		h[inventory.Node] = append(past, gpuSet{at, inventory.Devices})
	}
}

// addUUIDs gives an attempt's workers the UUIDs that their devices had when it was placed.
func (h gpuHistory) addUUIDs(a *ebbv1.Attempt) {
	for _, w := range a.GetWorkers() {
		var uuids []string
		for _, set := range h[work.NodeName(w.GetNode())] {
			if !set.since.After(a.GetPlaceTime().AsTime()) {
				uuids = set.uuids
			}
		}
		for _, device := range w.GetDevices() {
			if int(device) < len(uuids) {
				w.GpuUuids = append(w.GpuUuids, uuids[device])
			}
		}
	}
}
