package cluster

import (
	"slices"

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

// await replaces a batch's dependencies.
func (bs *Batches) await(b *Batch, dependencies []work.Dependency) {
	for _, d := range b.Awaits {
		key := awaited{d.On, d.Until}
		delete(bs.dependents[key], b)
		if len(bs.dependents[key]) == 0 {
			delete(bs.dependents, key)
		}
	}
	b.Awaits, b.Doom = nil, nil
	for _, d := range dependencies {
		switch key := (awaited{d.On, d.Until}); {
		case d.Fulfilment == work.Pending:
			if bs.dependents[key] == nil {
				bs.dependents[key] = map[*Batch]struct{}{}
			}
			b.Awaits, bs.dependents[key][b] = append(b.Awaits, d), struct{}{}
		case d.Fulfilment == work.Impossible && b.Doom == nil:
			b.Doom = &d
		}
	}
	bs.review(b)
}

func (bs *Batches) noteStart(j *Job) {
	if j.HasStarted {
		return
	}
	j.HasStarted = true
	bs.announce(work.Target{Job: j.ID}, j.progress())
	if b := j.Batch; b != nil {
		b.Progress.Started++
		bs.announce(work.Target{Job: b.ID, Whole: true}, b.Progress)
	}
}

func (bs *Batches) noteEnd(j *Job, how work.Ending) {
	own := j.progress()
	own.End(how, j.HasStarted)
	bs.announce(work.Target{Job: j.ID}, own)
	if b := j.Batch; b != nil {
		b.Progress.End(how, j.HasStarted)
		bs.announce(work.Target{Job: b.ID, Whole: true}, b.Progress)
		if b.Progress.Ended == b.Progress.Jobs {
			bs.await(b, nil)
			delete(bs.byID, b.ID)
		}
	}
}

// announce settles the dependencies that a target's progress decides. Each is visited only then.
func (bs *Batches) announce(t work.Target, p work.Tally) {
	for until := work.Succeeds; until <= work.Starts && len(bs.dependents) > 0; until++ {
		key, fulfilment := awaited{t, until}, p.Fulfils(until)
		if fulfilment == work.Pending {
			continue
		}
		settled := func(d work.Dependency) bool { return d.On == t && d.Until == until }
		for b := range bs.dependents[key] { // no batch affects another here, so any order will do
			if fulfilment == work.Impossible && b.Doom == nil {
				b.Doom = new(b.Awaits[slices.IndexFunc(b.Awaits, settled)])
			}
			b.Awaits = slices.DeleteFunc(b.Awaits, settled)
			bs.review(b)
		}
		delete(bs.dependents, key)
	}
}
