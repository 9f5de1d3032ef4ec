package cluster

import (
	"errors"
	"fmt"
	"time"

	"github.com/tidwall/btree"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Batch is the jobs of one submission, with what they wait for together. A lone job has one only
// once something has kept it out of the queue. It lasts until all its jobs have ended.
type Batch struct {
	ID       work.JobID // that of its first job
	Array    work.Array
	Spec     work.Spec // of an array, as it was submitted
	Progress work.Tally
	// Active counts its jobs that are queued, or have a hold or an attempt. An array's limit is on these.
	Active int
	// Awaits is the dependencies that are not met yet. Doom is the first that never will be, if any.
	Awaits []work.Dependency
	Doom   *work.Dependency

	deferred, unpaused btree.Set[work.JobID] // the second is part of the first
}

// Full reports whether the array's limit lets no more jobs into the queue.
func (b *Batch) Full() bool { return b.Array.Limit > 0 && b.Active >= b.Array.Limit }

// Blocked reports whether it has a dependency that is not met.
func (b *Batch) Blocked() bool { return len(b.Awaits) > 0 || b.Doom != nil }

// next returns a deferred job that must now be admitted or, if the batch is doomed, ended.
func (b *Batch) next() (work.JobID, bool) {
	switch {
	case b.Doom != nil:
		return b.deferred.Min()
	case b.Blocked() || b.Full():
		return 0, false
	}
	return b.unpaused.Min()
}

// Restrained reports whether something keeps a job that is outside the queue from joining it.
func (j *Job) Restrained() bool {
	return j.Pause != nil || (j.Batch != nil && (j.Batch.Blocked() || j.Batch.Full()))
}

// batches indexes them, so that no event needs a scan.
type batches struct {
	batchOf    map[work.JobID]*Batch
	dependents map[awaited]map[*Batch]struct{}
	ripe       btree.Set[work.JobID] // those that have a next job
}

// Batch returns the one that began with a job, or nil.
func (s *State) Batch(id work.JobID) *Batch { return s.batchOf[id] }

// NextDeferred returns a job whose deferral is over, for better or worse, or nil.
func (s *State) NextDeferred() *Job {
	first, ok := s.ripe.Min()
	if !ok {
		return nil
	}
	id, _ := s.batchOf[first].next()
	return s.jobs[id]
}

// JobsOf returns the jobs of a target that have not ended, by id.
func (s *State) JobsOf(t work.Target) (jobs []*Job) {
	size := 1
	if b := s.batchOf[t.Job]; t.Whole && b != nil {
		size = b.Progress.Jobs
	}
	for offset := range work.JobID(size) {
		if j := s.jobs[t.Job+offset]; j != nil {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

func (s *State) review(b *Batch) {
	if _, ripe := b.next(); ripe {
		s.ripe.Insert(b.ID)
	} else {
		s.ripe.Delete(b.ID)
	}
}

func (s *State) ensureBatch(j *Job) *Batch {
	if j.Batch == nil {
		j.Batch = &Batch{ID: j.ID, Progress: j.progress()}
		s.batchOf[j.ID] = j.Batch
	}
	return j.Batch
}

// enrol gives a new job the batch that it needs, if any.
func (s *State) enrol(j *Job, e event.JobSubmitted) {
	j.Place, j.Deferred = e.Place, e.Deferred
	switch {
	case e.Follows():
		j.Batch = s.batchOf[e.Place.ID]
	case e.Place.ID != 0:
		b := s.ensureBatch(j)
		b.Array, b.Spec, b.Progress.Jobs = e.Array, e.Spec, e.Place.Size
		s.await(b, e.Dependencies)
	case e.Deferred:
		s.await(s.ensureBatch(j), e.Dependencies)
	}
}

// tallyBatch is the part of tally that keeps the job's batch.
func (j *Job) tallyBatch(sign int) {
	b := j.Batch
	if j.Queued() || j.claims() {
		b.Active += sign
	}
	if j.Deferred && sign < 0 {
		b.deferred.Delete(j.ID)
		b.unpaused.Delete(j.ID)
	} else if j.Deferred {
		b.deferred.Insert(j.ID)
		if j.Pause == nil {
			b.unpaused.Insert(j.ID)
		}
	}
	j.Pool.state.review(b)
}

func (s *State) setArrayLimit(e event.ArrayLimitSet) error {
	b := s.batchOf[e.Job]
	if b == nil {
		return fmt.Errorf("array %d has ended, or was never submitted", e.Job)
	}
	b.Array.Limit = e.Limit
	s.review(b)
	return nil
}

// sendToBack starts a job's wait afresh.
func (s *State) sendToBack(at time.Time, j *Job) {
	s.turns++
	j.Turn, j.WaitingSince = Turn{at.UnixNano(), s.turns}, at
}

// amend keeps a job's place in line, unless it now asks for something else.
func (s *State) amend(at time.Time, j *Job, e event.JobUpdated) error {
	spec, payer, queued := j.Amended(e.Spec), s.budgets[e.Spec.Budget], j.Queued()
	if j.claims() {
		spec.Shape = j.Shape
		j.Spec = spec
		return nil
	}
	if payer == nil || !spec.Class.Valid() {
		return errors.New("its budget or class is unknown")
	}
	if queued {
		s.leaveQueue(j)
	}
	if spec.Shape != j.Shape {
		s.dropReservation(j)
		s.sendToBack(at, j)
	}
	j.Payer.Jobs--
	payer.Jobs++
	j.Spec, j.Payer, j.least, j.account, j.home = spec, payer, spec.Workers, nil, s.ensurePool(e.Home)
	j.Pool = j.home
	if queued {
		s.enqueue(j)
	}
	return nil
}
