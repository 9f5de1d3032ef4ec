package cluster

import (
	"fmt"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// awaited is what the batches that depend on it are filed under.
type awaited struct {
	on    work.Target
	until work.Milestone
}

func (j *Job) progress() work.Tally {
	if j.HasStarted {
		return work.Tally{Jobs: 1, Started: 1}
	}
	return work.Tally{Jobs: 1}
}

// Progress returns how far a target has come, unless it has ended.
func (s *State) Progress(t work.Target) (work.Tally, bool) {
	if b := s.batchOf[t.Job]; t.Whole && b != nil {
		return b.Progress, true
	}
	if j := s.jobs[t.Job]; !t.Whole && j != nil {
		return j.progress(), true
	}
	return work.Tally{}, false
}

// await replaces a batch's dependencies.
func (s *State) await(b *Batch, dependencies []work.Dependency) {
	for _, d := range b.Awaits {
		key := awaited{d.On, d.Until}
		delete(s.dependents[key], b)
		if len(s.dependents[key]) == 0 {
			delete(s.dependents, key)
		}
	}
	b.Awaits, b.Doom = nil, nil
	for _, d := range dependencies {
		switch key := (awaited{d.On, d.Until}); {
		case d.Fulfilment == work.Pending:
			if s.dependents[key] == nil {
				s.dependents[key] = map[*Batch]struct{}{}
			}
			b.Awaits, s.dependents[key][b] = append(b.Awaits, d), struct{}{}
		case d.Fulfilment == work.Impossible && b.Doom == nil:
			b.Doom = &d
		}
	}
	s.review(b)
}

func (s *State) setDependencies(at time.Time, e event.DependenciesSet) error {
	if s.batchOf[e.Job] == nil {
		j := s.jobs[e.Job]
		if j == nil {
			return fmt.Errorf("job %d has ended, or was never submitted", e.Job)
		}
		j.tally(at, -1)
		s.ensureBatch(j)
		j.tally(at, +1)
	}
	s.await(s.batchOf[e.Job], e.Dependencies)
	return nil
}

func (s *State) noteStart(j *Job) {
	if j.HasStarted {
		return
	}
	j.HasStarted = true
	s.announce(work.Target{Job: j.ID}, j.progress())
	if b := j.Batch; b != nil {
		b.Progress.Started++
		s.announce(work.Target{Job: b.ID, Whole: true}, b.Progress)
	}
}

func (s *State) noteEnd(j *Job, how work.Ending) {
	own := j.progress()
	own.End(how, j.HasStarted)
	s.announce(work.Target{Job: j.ID}, own)
	if b := j.Batch; b != nil {
		b.Progress.End(how, j.HasStarted)
		s.announce(work.Target{Job: b.ID, Whole: true}, b.Progress)
		if b.Progress.Ended == b.Progress.Jobs {
			s.await(b, nil)
			delete(s.batchOf, b.ID)
		}
	}
}

// announce settles the dependencies that a target's progress decides. Each is visited only then.
func (s *State) announce(t work.Target, p work.Tally) {
	for until := work.Succeeds; until <= work.Starts && len(s.dependents) > 0; until++ {
		key, fulfilment := awaited{t, until}, p.Fulfils(until)
		if fulfilment == work.Pending {
			continue
		}
		settled := func(d work.Dependency) bool { return d.On == t && d.Until == until }
		for b := range s.dependents[key] { // no batch affects another here, so any order will do
			if fulfilment == work.Impossible && b.Doom == nil {
				b.Doom = new(b.Awaits[slices.IndexFunc(b.Awaits, settled)])
			}
			b.Awaits = slices.DeleteFunc(b.Awaits, settled)
			s.review(b)
		}
		delete(s.dependents, key)
	}
}
