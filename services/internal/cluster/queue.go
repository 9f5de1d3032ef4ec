package cluster

import (
	"time"

	"github.com/tidwall/btree"

	"github.com/ebb-scheduler/ebb/services/internal/work"
)

// A Queue is the waiting jobs of one shape, user and priority, in the order of their turns.
type Queue struct {
	queueKey
	jobs  btree.Map[uint64, *Job]
	index int // in State.queues
}

// Jobs of one shape have one home pool, unless a pool came or went between their submissions.
type queueKey struct {
	work.Shape
	user     string
	priority int
	resumes  bool          // a budgeted job that has run, and so is no debug job
	limit    time.Duration // of an hp job, which nothing else gets off a node
	home     *Pool
}

// Len returns how many jobs wait.
func (q *Queue) Len() int { return q.jobs.Len() }

// Head returns the job whose turn it is, or nil once the queue has emptied.
func (q *Queue) Head() *Job {
	_, head, _ := q.jobs.Min()
	return head
}

// Queue returns the queue that the job waits in, or nil.
func (j *Job) Queue() *Queue { return j.queue }

// Queued reports whether the job waits in a queue.
func (j *Job) Queued() bool { return j.queue != nil }

func (s *State) enqueue(j *Job) {
	key := queueKey{Shape: j.Shape, user: j.User, priority: j.Priority, resumes: j.Class == work.Budgeted && j.Ran > 0, home: j.home}
	if j.Class == work.HP {
		key.limit = j.TimeLimit
	}
	q := s.queueOf[key]
	if q == nil {
		q = &Queue{queueKey: key, index: len(s.queues)}
		s.queues, s.queueOf[key] = append(s.queues, q), q
	}
	q.jobs.Set(j.Turn, j)
	j.queue = q
}

func (s *State) dequeue(j *Job) {
	q := j.queue
	if q == nil {
		return
	}
	s.dropReservation(j)
	j.queue = nil
	if q.jobs.Delete(j.Turn); q.Len() == 0 {
		last := s.queues[len(s.queues)-1]
		s.queues[q.index], last.index = last, q.index
		s.queues = s.queues[:len(s.queues)-1]
		delete(s.queueOf, q.queueKey)
	}
}
