// Package metrics measures how well a cluster is scheduled. It uses only the event log, so the same code measures a
// live cluster and a simulated one. docs/reference/figures.md defines each figure.
//
// The time to process a commit is proportional to what the commit changes, regardless of the number of waiting jobs or
// nodes.
package metrics

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Span is how far back an hourly recorder reaches.
const Span = 30 * unit.Day

// A Recorder follows a log from its first commit.
type Recorder struct {
	periods    periods
	first, now instant // of the commits
	commits    int     // so far. The state is read once a commit for each job and node that it names.
	pools      map[work.Pool]*pool
	nodes      map[work.NodeName]*node
	jobs       map[work.JobID]*job
	backlog    backlog
	changed    []*pool // whose levels are out of date
}

// A job is one that has not ended.
type job struct {
	submittedAt instant
	pool        *pool // where it last was placed, or else its home
	started     bool  // ever
	placed      bool  // now
	ran         time.Duration
	payer       *cluster.Budget
	user        string
	line        *line // nil unless it waits
	readIn      int   // which commit
}

// Hourly returns a recorder that tells the hours of the last Span apart.
func Hourly() *Recorder {
	return newRecorder(periods{length: instant(time.Hour.Milliseconds()), kept: int64(Span/time.Hour) + 1})
}

// From returns a recorder that sums up everything from a time on.
func From(start time.Time) *Recorder {
	return newRecorder(periods{origin: instantOf(start), length: forever, kept: 1})
}

func newRecorder(p periods) *Recorder {
	return &Recorder{
		periods: p,
		first:   forever,
		pools:   map[work.Pool]*pool{},
		nodes:   map[work.NodeName]*node{},
		jobs:    map[work.JobID]*job{},
		backlog: backlog{lines: map[lineKey]*line{}, limits: map[cluster.Limit]*limit{}},
	}
}

// Observe takes in the next commit, and the state as that commit left it.
func (r *Recorder) Observe(commit event.Commit, s *cluster.State) {
	r.now = max(r.now, instantOf(commit.Time))
	r.first, r.commits = min(r.first, r.now), r.commits+1
	configured := false
	for _, e := range commit.Events {
		if _, ok := e.(event.ConfigApplied); ok {
			configured = true
		}
		r.noteNodes(e, s)
		r.noteJob(e, s)
	}
	if configured {
		r.backlog.readLimitsAfresh()
	}
	r.settle()
}

func (r *Recorder) noteNodes(e event.Event, s *cluster.State) {
	switch e := e.(type) {
	case event.NodeJoined, event.NodeTraitsChanged, event.NodeResized, event.NodeRemoved,
		event.NodeWithdrawn, event.NodeLost, event.NodeReturned,
		event.NodeDrainOrdered, event.NodeDrainBegan, event.NodeResumed,
		event.GPUFaulted, event.GPURecovered, event.GPUWithheld, event.GPUReleased:
		r.look(event.NodesOf(e)[0], s)
	case event.AttemptPlaced:
		for _, slot := range e.Slots {
			r.look(slot.Node, s)
		}
	case event.AttemptEnded:
		for _, name := range e.Nodes {
			r.look(name, s)
		}
	}
}

func (r *Recorder) look(name work.NodeName, s *cluster.State) {
	seen, n := r.nodes[name], s.Node(name)
	if seen != nil && seen.readIn == r.commits {
		return
	}
	if seen != nil && (n == nil || seen.pool != r.pool(n.Pool)) {
		seen.pool.space.remove(seen)
		seen.pool.touch()
		delete(r.nodes, name)
		seen = nil
	}
	if n == nil { // it has been removed
		return
	}
	p := r.pool(n.Pool)
	if seen == nil {
		seen = &node{pool: p}
		r.nodes[name] = seen
		p.space.add(seen)
	}
	seen.readIn = r.commits
	p.space.update(seen, n)
	p.touch()
}

func (r *Recorder) noteJob(e event.Event, s *cluster.State) {
	id := event.JobOf(e)
	if e, ok := e.(event.JobSubmitted); ok {
		home := r.pool(e.Home)
		r.jobs[id] = &job{submittedAt: r.now, pool: home}
		home.space.expect(e.Spec.Shape)
		home.touch()
	}
	if e, ok := e.(event.JobReopened); ok { // it counts as a new job, except that only a first start ends a wait
		live := s.Job(id)
		r.jobs[id] = &job{submittedAt: r.now, pool: r.pool(e.Home), started: live != nil && live.HasStarted}
	}
	j := r.jobs[id]
	if j == nil {
		return
	}
	switch e := e.(type) {
	case event.JobAdmitted:
		if !j.started { // until now it did not wait for the cluster
			j.submittedAt = r.now
		}
	case event.AttemptPlaced:
		j.pool, j.placed = r.pool(s.Node(e.Slots[0].Node).Pool), true
	case event.AttemptStarted:
		if !j.started {
			j.pool.tallyAt(r.now).Waits.add(j.age(instantOf(e.At)))
		}
		j.started = true
	case event.AttemptEnded:
		j.placed, j.ran = false, j.ran+e.Used()
		j.pool.tallyAt(r.now).countAttempt(e.Outcome)
	case event.FailureExcused:
		if live := s.Job(id); live != nil { // the excused attempt no longer counts
			j.ran = live.Ran
		}
	case event.JobEnded:
		j.pool.tallyAt(r.now).countEnded(j, r.now)
		delete(r.jobs, id)
	}
	if j.readIn != r.commits {
		j.readIn = r.commits
		r.refile(j, s.Job(id))
	}
}

// refile puts a job in the line where it now waits, if any. It has ended if live is nil.
func (r *Recorder) refile(j *job, live *cluster.Job) {
	var key lineKey
	if live != nil {
		j.payer, j.user = live.Payer, live.User
		if (live.Queued() || live.Hold != nil) && live.GPUs() > 0 {
			key = lineKey{pool: r.pool(live.Pool.Name), class: live.Class, gpus: live.GPUs()}
			if live.Queued() { // a hold counts towards its budget's limits already
				key.payer, key.user = live.Payer, live.User
			}
		}
	}
	j.line = r.backlog.move(j.line, key)
	r.backlog.readLimits(j.payer, j.user)
}

func (j *job) age(at instant) time.Duration { return max(0, at-j.submittedAt).duration() }

func (r *Recorder) pool(name work.Pool) *pool {
	if r.pools[name] == nil {
		r.pools[name] = &pool{recorder: r, since: r.now, tallies: map[int64]*Tally{}}
	}
	return r.pools[name]
}

// settle brings the levels of the pools that have changed up to date.
func (r *Recorder) settle() {
	unsettled := r.changed[:0]
	for _, p := range r.changed {
		surveyed := p.space.survey()
		p.relevel(r.now)
		p.changed = !surveyed
		if p.changed {
			unsettled = append(unsettled, p)
		}
	}
	r.changed = unsettled
}
