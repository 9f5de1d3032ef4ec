// Package badnodes finds nodes on which jobs fail immediately, although the same jobs run well elsewhere.
//
// A quick failure is first "questioned": the job waits while its node continues with other work. After a streak of such
// failures, the node becomes "suspect" for the users of those jobs, and the jobs are "excused": each is retried once on
// another node. The retries either confirm the suspicion, which drains the node, or clear it.
//
// Questions, excuses and suspicions are recorded in the event log, but the evidence for them is not. A new leader
// gathers the evidence again. At worst it clears a suspicion, which the next streak of failures raises again.
package badnodes

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/claims"
	"github.com/ebb-scheduler/ebb/services/placement/internal/commit"
)

const (
	// maxSuspects is how many nodes that take work can be suspect for one user.
	maxSuspects = 4
	// questionSpans is how long a question stays open, in spans of nodes.quick_failure.
	questionSpans = streakLength
	// brokenFor is how long work that has failed on two nodes raises no suspicion, unless some of it runs well.
	brokenFor = 10 * time.Minute
)

// Jobs is what the watch needs of the part that decides what becomes of jobs.
type Jobs interface {
	// Uphold lets a job's questioned failure take its usual course.
	Uphold(*cluster.Job)
	// TryAgain puts a job that is outside the queue back in.
	TryAgain(*cluster.Job)
}

// A Watch is the part of placement that gathers evidence against nodes, and acts on it.
type Watch struct {
	*commit.Builder
	jobs   Jobs
	claims *claims.Claims

	streaks map[work.NodeName]streak
	trials  map[*cluster.Suspicion]*trial
	broken  map[workload]time.Time // when the attempt that failed on the second node was placed
	ledAt   time.Time
	due     time.Time // of the next review, if nothing happens before
	changed bool
}

// A workload is jobs that are taken to be the same work: an array, or a user's other jobs whose commands begin alike.
// One broken job must not leave the rest of its user's queue to a bad node.
type workload struct {
	user    string
	array   work.JobID
	program [2]string // such as python and train.py
}

func workloadOf(j *cluster.Job) workload {
	w := workload{user: j.User, array: j.Place.ID}
	copy(w.program[:], j.Command)
	return w
}

// New returns a watch that has no evidence.
func New(b *commit.Builder, jobs Jobs, c *claims.Claims) *Watch {
	return &Watch{
		Builder: b, jobs: jobs, claims: c, streaks: map[work.NodeName]streak{},
		trials: map[*cluster.Suspicion]*trial{}, broken: map[workload]time.Time{},
	}
}

// span is the time within which a failure counts as quick. It is zero if the watch is turned off.
func (w *Watch) span() time.Duration { return w.State.Config.Nodes.QuickFailure }

func (w *Watch) busy() bool {
	return len(w.State.Suspicions.All())+len(w.State.Suspicions.Questioned()) > 0
}

// Apply folds an event, after the cluster's state has.
func (w *Watch) Apply(e event.Event) {
	switch e := e.(type) {
	case event.NodeResumed:
		delete(w.streaks, e.Node)
	case event.NodeRemoved:
		delete(w.streaks, e.Node)
	case event.SuspicionLifted:
		w.setStreak(e.Node, w.streaks[e.Node].without(e.User))
	case event.AttemptEnded, event.JobEnded, event.FailureQuestioned, event.NodeSuspected, event.HoldReleased,
		event.ConfigApplied:
	default:
		return
	}
	w.changed = w.busy()
}

// Lead recovers what the open questions say of their nodes.
func (w *Watch) Lead() {
	w.ledAt, w.changed = w.Now, w.busy()
	for _, j := range w.State.Suspicions.Questioned() {
		q := j.Question
		w.streaks[q.Node] = w.streaks[q.Node].with(failureOf(q.Run, q.AskedAt), j.SubmittedAt, w.span())
	}
}

// NoteFailure takes in a failure whose first worker to go wrong ran for some time on a node. It reports whether it has
// questioned the failure. If not, the caller decides what becomes of the job.
func (w *Watch) NoteFailure(j *cluster.Job, ended event.AttemptEnded, node work.NodeName, ran time.Duration) bool {
	if ran >= w.span() || j.Cancelled || j.Requeuing {
		return false
	}
	if j.Excused {
		w.noteTrialFailure(j, ended.Run, node)
		return false
	}
	suspect := w.State.Avoided(j).Has(node)
	if !suspect && !w.maySuspect(j, node) {
		return false
	}
	w.streaks[node] = w.streaks[node].with(failureOf(ended.Run, w.Now), j.SubmittedAt, w.span())
	complete := len(w.streaks[node]) == streakLength
	questioned := j.Reopenable() && (suspect || complete || w.moreMayFail(j, node))
	if questioned {
		ended.RunTime = nil // the attempt's own end has it
		w.Emit(event.FailureQuestioned{AttemptEnded: ended, Node: node, Until: w.Now.Add(questionSpans * w.span())})
	}
	if complete {
		w.suspectForAll(j, node)
	}
	return questioned
}

// maySuspect reports whether a job's failure can make a node suspect for its user.
func (w *Watch) maySuspect(j *cluster.Job, node work.NodeName) bool {
	if at, known := w.broken[workloadOf(j)]; known && w.Now.Sub(at) < brokenFor {
		return false
	}
	suspects := 0
	for _, s := range w.State.Suspicions.All() {
		if s.User == j.User && !w.State.Node(s.Node).Draining() {
			suspects++
		}
	}
	return suspects < maxSuspects && w.State.HasAlternative(j, node)
}

// moreMayFail reports whether waiting could tell more about a node. If not, a failure is reported without delay.
func (w *Watch) moreMayFail(j *cluster.Job, node work.NodeName) bool {
	return len(w.State.Queues.All()) > 0 || w.streaks[node].onset().testedOn(w.State.Node(node), "") ||
		(j.Batch != nil && j.Batch.Progress.Jobs-j.Batch.Progress.Ended > 1)
}

// suspectForAll makes a node suspect for each user who has something to lose by its streak.
func (w *Watch) suspectForAll(latest *cluster.Job, node work.NodeName) {
	for _, j := range w.State.Suspicions.Questioned() {
		if j.Question.Node == node {
			w.suspect(j, node)
		}
	}
	if !latest.Reopenable() && w.hasQueue(latest.User) { // this job is lost, but others can be saved
		w.suspect(latest, node)
	}
}

func (w *Watch) hasQueue(user string) bool {
	return slices.ContainsFunc(w.State.Queues.All(), func(q *cluster.Queue) bool { return q.Head().User == user })
}

func (w *Watch) suspect(j *cluster.Job, node work.NodeName) {
	if w.State.Suspicions.Of(node, j.User) != nil || !w.maySuspect(j, node) {
		return
	}
	onset := w.streaks[node].onset()
	w.Emit(event.NodeSuspected{Node: node, User: j.User, Since: onset.placedAt, WithGPUs: onset.withGPUs})
	w.claims.Release(w.State.Node(node), claims.Loss{
		Reason: "jobs have failed at once on node " + string(node), Lasting: true,
		Affects: func(other *cluster.Job) bool { return w.State.Avoided(other).Has(node) },
	})
}

// Heard takes in that a node has reported on its workers. Those that have not failed by now have started well.
func (w *Watch) Heard(node work.NodeName) {
	n := w.State.Node(node)
	if n == nil || w.blank() {
		return
	}
	for _, a := range n.Attempts {
		if a.Started() && a.Stop == nil && a.Interruptions.Counted(a.StartedAt, w.Now) >= w.span() {
			w.NoteHealth(a, node)
		}
	}
}

// blank reports whether there is nothing that a healthy attempt could change.
func (w *Watch) blank() bool { return len(w.streaks)+len(w.broken)+len(w.State.Suspicions.All()) == 0 }

// NoteHealth takes in that an attempt has succeeded on a node, or has run there for longer than a quick failure does.
func (w *Watch) NoteHealth(a *cluster.Attempt, node work.NodeName) {
	if w.blank() {
		return
	}
	if s := w.streaks[node]; s != nil && s.onset().testedBy(a) {
		delete(w.streaks, node)
		w.changed = w.changed || w.busy()
	}
	if at, known := w.broken[workloadOf(a.Job)]; known && !a.PlacedAt.Before(at) {
		delete(w.broken, workloadOf(a.Job))
	}
	for _, s := range w.State.Suspicions.All() {
		if !s.Confirmed && w.trialOf(s).noteHealth(s, a, node) {
			w.changed = true
		}
	}
}

func (w *Watch) noteTrialFailure(j *cluster.Job, run work.Run, node work.NodeName) {
	for _, s := range w.State.Suspicions.All() {
		if s.Node != node && slices.Contains(s.Excused, j.ID) && !w.trialOf(s).tried(j.ID) {
			w.trialOf(s).failed = append(w.trialOf(s).failed, j.ID)
			w.broken[workloadOf(j)] = run.PlacedAt
		}
	}
}

func (w *Watch) setStreak(node work.NodeName, s streak) {
	if len(s) == 0 {
		delete(w.streaks, node)
	} else {
		w.streaks[node] = s
	}
}
