package cluster

import (
	"cmp"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// unallocatedPromise keeps a priced job that has no protection from starting only to be evicted.
const unallocatedPromise = 10 * time.Minute

// Promise returns how long an attempt runs before a spending limit may take its GPUs.
// It has no end for an hp job with no time limit.
func Promise(spec *work.Spec) (promise time.Duration, ends bool) {
	switch spec.Class {
	case work.HP:
		return spec.TimeLimit, spec.TimeLimit > 0
	case work.Unallocated:
		promise = unallocatedPromise
	default:
		promise = spec.Protection
	}
	return min(promise, cmp.Or(spec.TimeLimit, promise)), true
}

// grace is what an attempt may still be charged for once it is told to stop: its notice, and the
// second that it then begins.
func grace(spec *work.Spec) time.Duration { return spec.Notice + time.Second }

// A commitment is the money that a priced job's hold or attempt has cost, and may yet cost.
type commitment struct {
	job   *Job
	price money.Micros
	gpus  unit.GPUs
	phase phase
	// It is charged from one time, and promised, or was cut off, until the other.
	from, until time.Time
	grace       time.Duration
}

type phase uint8

const (
	unstarted phase = iota
	promised
	runningOn
	// A cut-off attempt costs no more, and is known to be waived only once it has ended.
	cutOff
)

// A promiseEnd has its keys beside the pointer, so that a search of the tree stays in the cache.
type promiseEnd struct {
	at  int64 // in Unix nanoseconds
	job work.JobID
	*commitment
}

func (c *commitment) promiseEnd() promiseEnd { return promiseEnd{c.until.UnixNano(), c.job.ID, c} }

func byPromise(a, b promiseEnd) bool { return a.at < b.at || (a.at == b.at && a.job < b.job) }

// commit is the part of tally that is money. An attempt that has started pays the price of its start.
func (s *Spending) commit(at time.Time, j *Job, sign unit.GPUs) {
	if sign > 0 {
		if j.Attempt != nil && j.Attempt.Started() {
			at = j.Attempt.StartedAt
		}
		s.commitAt(at, j, s.Price(j.Shape, j.Pool, at))
	} else if c := s.commitments[j.ID]; c != nil {
		s.post(c, -1)
		delete(s.commitments, j.ID)
	}
}

// commitAt counts a job's hold or attempt at a price, unless it costs nothing.
func (s *Spending) commitAt(at time.Time, j *Job, price money.Micros) {
	if price != 0 && j.GPUs() != 0 {
		s.commitments[j.ID] = s.commitmentOf(at, j, price)
		s.post(s.commitments[j.ID], +1)
	}
}

func (s *Spending) commitmentOf(at time.Time, j *Job, price money.Micros) *commitment {
	a := j.Attempt
	started := a != nil && a.Started()
	if started {
		at = a.StartedAt.Add(a.Interruptions.Total()) // as if it had started so much later
	}
	promise, _ := Promise(&j.Spec)
	c := &commitment{job: j, price: price, gpus: j.GPUs(), from: at, until: at.Add(promise), grace: grace(&j.Spec)}
	switch {
	case !started:
		return c
	case a.Stop != nil && a.Stop.Outcome.ClustersFault():
		c.phase, c.until, c.grace = cutOff, a.Stop.NoticeAt, time.Second
		return c
	case a.Stop != nil:
		c.until, c.grace = a.Stop.KillAt, time.Second
	}
	c.phase = promised
	if !c.until.After(s.now) {
		c.phase = runningOn
	}
	return c
}

// post adds a commitment to the totals of its lineage, or with -1 takes it out.
func (s *Spending) post(c *commitment, sign unit.GPUs) {
	if c.phase == promised && sign > 0 {
		s.promises.Set(c.promiseEnd())
	} else if c.phase == promised {
		s.promises.Delete(c.promiseEnd())
	}
	gpus, from := sign*c.gpus, unit.Later(c.from, s.monthStart)
	for b := range c.job.Payer.Lineage() {
		switch c.phase {
		case unstarted:
			b.committed.AddFor(c.price, gpus, c.until.Sub(c.from)+c.grace)
		case promised:
			b.spent.AddSince(c.price, gpus, from)
			b.committed.AddFor(c.price, gpus, c.until.Sub(from)+c.grace)
		case runningOn:
			b.spent.AddSince(c.price, gpus, from)
			b.committed.AddSince(c.price, gpus, from.Add(-c.grace))
		case cutOff:
			used := max(0, c.until.Sub(from))
			b.spent.AddFor(c.price, gpus, used)
			b.committed.AddFor(c.price, gpus, used+c.grace)
		}
		if c.stoppable() {
			b.stoppable += int(sign)
		}
	}
}

func (c *commitment) stoppable() bool {
	return c.phase == runningOn && c.job.Class != work.HP && c.job.Attempt.Stop == nil
}

// NextPromiseEnd returns when another attempt begins to run on, or the zero time.
func (s *Spending) NextPromiseEnd() time.Time {
	if first, some := s.promises.Min(); some {
		return first.until
	}
	return time.Time{}
}

func (s *Spending) endPromises() {
	for first, some := s.promises.Min(); some && !first.until.After(s.now); first, some = s.promises.Min() {
		c := first.commitment
		s.post(c, -1)
		c.phase = runningOn
		s.post(c, +1)
	}
}
