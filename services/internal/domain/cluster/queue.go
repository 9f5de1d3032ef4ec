package cluster

import (
	"cmp"
	"math/bits"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Turn is a place in line: a time, and a number that settles ties.
type Turn struct {
	At     int64 // Unix nanoseconds
	Number uint64
}

// Compare is negative if t comes first.
func (t Turn) Compare(other Turn) int {
	return cmp.Or(cmp.Compare(t.At, other.At), cmp.Compare(t.Number, other.Number))
}

// Queues holds a queue for each shape that has a job waiting.
type Queues struct {
	all   []*Queue
	byKey map[queueKey]*Queue
	turns uint64 // that have been given

	withheld *withheldDemand
}

// All returns the queues. Applying events reorders them.
func (qs *Queues) All() []*Queue { return qs.all }

func (qs *Queues) nextTurn(at time.Time) Turn {
	qs.turns++
	return Turn{at.UnixNano(), qs.turns}
}

// sendToBack starts a job's wait afresh.
func (qs *Queues) sendToBack(at time.Time, j *Job) { j.Turn, j.WaitingSince = qs.nextTurn(at), at }

// A Queue is the waiting jobs of one shape, user and priority, in the order of their turns.
type Queue struct {
	queueKey
	jobs    *btree.BTreeG[*Job]
	head    *Job // every round asks for it
	index   int  // in Queues.all
	account *Account
	tracked bool // see withheldDemand
}

// Jobs of one shape have one home pool, unless a pool came or went between their submissions.
type queueKey struct {
	work.Shape
	user     string
	priority int
	resumes  bool // a budgeted job that has run, and so is no debug job
	// A short job may fit a gap that the long one before it does not.
	limit, estimate span
	home            *Pool
	// Likewise for what is left of a spending limit. It is 0 where there is none.
	staked time.Duration
}

// A span is the durations within about a fifth of each other, so that there are few.
type span int

func spanOf(d time.Duration) span {
	const keptBits = 3
	dropped := max(0, bits.Len64(uint64(d))-keptBits)
	return span(dropped<<keptBits) + span(d>>dropped)
}

func byTurn(a, b *Job) bool { return a.Turn.Compare(b.Turn) < 0 }

// Len returns how many jobs wait.
func (q *Queue) Len() int { return q.jobs.Len() }

// Head returns the job whose turn it is, or nil once the queue has emptied.
func (q *Queue) Head() *Job { return q.head }

// Payer returns the budget of its jobs.
func (q *Queue) Payer() *Budget { return q.account.Budget }

// At returns the job with so many before it, of which there must be more than that.
func (q *Queue) At(index int) *Job {
	j, _ := q.jobs.GetAt(index)
	return j
}

// Queue returns the queue that the job waits in, or nil.
func (j *Job) Queue() *Queue { return j.queue }

// Queued reports whether the job waits in a queue.
func (j *Job) Queued() bool { return j.queue != nil }

// For returns the queue that a job waits in or would join, or nil if it would be the first.
func (qs *Queues) For(j *Job) *Queue { return qs.byKey[queueKeyOf(j)] }

func queueKeyOf(j *Job) queueKey {
	key := queueKey{
		Shape: j.Shape, user: j.User, priority: j.Priority, resumes: j.Class == work.Budgeted && j.Ran > 0,
		home: j.home,
	}
	if j.Class.Owner() {
		key.limit, key.estimate = spanOf(j.TimeLimit), spanOf(j.Estimate)
	}
	if j.Payer.Capped() {
		promise, _ := Promise(&j.Spec)
		key.staked = promise + grace(&j.Spec)
	}
	return key
}

// regroup follows spending limits that have come or gone.
func (qs *Queues) regroup() {
	for _, q := range slices.Clone(qs.all) {
		if q.queueKey == queueKeyOf(q.Head()) {
			continue
		}
		for _, j := range q.jobs.Items() {
			qs.leave(j)
			qs.enqueue(j)
		}
	}
}

func (qs *Queues) enqueue(j *Job) {
	key := queueKeyOf(j)
	q := qs.byKey[key]
	if q == nil {
		q = &Queue{
			queueKey: key, jobs: btree.NewBTreeGOptions(byTurn, btree.Options{NoLocks: true}), index: len(qs.all),
			account: j.home.accountOf(j),
		}
		qs.all, qs.byKey[key] = append(qs.all, q), q
		q.account.queues = append(q.account.queues, q)
		qs.withheld.trackIfLimited(q)
	}
	q.jobs.Set(j)
	q.head, _ = q.jobs.Min()
	j.queue = q
}

func (qs *Queues) leave(j *Job) {
	q := j.queue
	j.queue = nil
	q.jobs.Delete(j)
	q.head, _ = q.jobs.Min()
	if q.Len() == 0 {
		last := qs.all[len(qs.all)-1]
		qs.all[q.index], last.index = last, q.index
		qs.all = qs.all[:len(qs.all)-1]
		delete(qs.byKey, q.queueKey)
		q.account.queues = without(q.account.queues, q)
		q.untrack()
	}
}
