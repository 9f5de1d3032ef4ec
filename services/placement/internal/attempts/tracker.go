// Package attempts tracks each attempt from its launch to its end. It processes the nodes' reports about workers, gives
// attempts notice to stop, determines each outcome, and decides whether to retry the job.
package attempts

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/runtimes"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/attempts/idleness"
	"github.com/ebb-scheduler/ebb/services/placement/internal/badnodes"
	"github.com/ebb-scheduler/ebb/services/placement/internal/claims"
	"github.com/ebb-scheduler/ebb/services/placement/internal/commit"
)

// A Tracker knows what nodes have said of each attempt's workers. A new leader learns it again from them.
type Tracker struct {
	*commit.Builder
	Watch    *badnodes.Watch
	workers  map[work.JobID][]work.WorkerReport
	idleness *idleness.Watch
	// jumping is whether a jump of the log's time has yet to be recorded for some attempts.
	jumping bool
}

// NewTracker returns one that has had no report.
func NewTracker(b *commit.Builder, c *claims.Claims) *Tracker {
	t := &Tracker{Builder: b, workers: map[work.JobID][]work.WorkerReport{}, idleness: idleness.New(b)}
	t.Watch = badnodes.New(b, t, c)
	return t
}

// Apply folds an event, after the cluster's state has.
func (t *Tracker) Apply(e event.Event) {
	if ended, ok := e.(event.AttemptEnded); ok {
		delete(t.workers, ended.Attempt.Job)
		t.idleness.Forget(ended.Attempt.Job)
	}
}

// GPUFailure describes a fault, for the users whose jobs it stops.
func GPUFailure(gpu work.GPU, fault string) string {
	return fmt.Sprintf("GPU %d of %s (%s) failed: %s", gpu.Index, gpu.Node, gpu.UUID, fault)
}

// excuse counts a worker that went wrong on a faulty GPU as lost: it often crashes before it can be stopped.
func (t *Tracker) excuse(r work.WorkerReport, slot work.Slot) work.WorkerReport {
	if r.Exit != work.Exited || r.ExitCode == 0 {
		return r
	}
	n := t.State.Node(slot.Node)
	for _, device := range slot.Devices {
		if fault := n.Condition(device).Fault; fault != "" {
			r.Exit, r.Detail = work.Lost, GPUFailure(n.GPU(device), fault)
			break
		}
	}
	return r
}

// Observe takes in what a node says of its workers. A report on any attempt but a job's present
// one, or on a worker that is known to be gone, changes nothing.
func (t *Tracker) Observe(node work.NodeName, reports []work.WorkerReport) {
	var news []*cluster.Attempt
	for _, r := range reports {
		j := t.State.Job(r.Attempt.Job)
		if j == nil || j.Attempt == nil || j.Attempt.ID != r.Attempt || r.Rank < 0 || r.Rank >= j.Workers ||
			j.Attempt.Slots[r.Rank].Node != node {
			continue
		}
		known := &t.workersOf(j.Attempt)[r.Rank]
		if known.InEpilog && r.Gone() { // its exit is known already
			known.InEpilog, news = false, withAttempt(news, j.Attempt)
		}
		unchanged := r.Exit == work.Alive && r.StartedAt.IsZero() == known.StartedAt.IsZero() &&
			r.Frozen == known.Frozen
		if known.Exit != work.Alive || (unchanged && !t.hasNews(j.Attempt, r.Progress)) {
			continue
		}
		*known = t.plausible(t.excuse(r, j.Attempt.Slots[r.Rank]), j.Attempt)
		news = withAttempt(news, j.Attempt)
	}
	for _, a := range news {
		started := a.Started()
		t.settle(a)
		t.noteExit(a, node)
		if !started && a.Started() { // other nodes' workers may have exited before the last one started
			for _, other := range a.Nodes() {
				t.noteExit(a, other)
			}
		}
	}
	t.Watch.Heard(node)
	t.idleness.Heard(node, reports)
	t.releaseIdleWorkspaces(reports)
}

func withAttempt(attempts []*cluster.Attempt, a *cluster.Attempt) []*cluster.Attempt {
	if slices.Contains(attempts, a) {
		return attempts
	}
	return append(attempts, a)
}

// noteExit records that an attempt which goes on has no worker left on a node.
func (t *Tracker) noteExit(a *cluster.Attempt, node work.NodeName) {
	if _, known := a.ExitOn(node); known || a.Job.Attempt != a || !a.Started() {
		return
	}
	e := event.WorkersExited{Attempt: a.ID, Node: node}
	for rank, w := range t.workersOf(a) {
		switch {
		case a.Slots[rank].Node != node:
			continue
		case w.Exit == work.Alive:
			return
		case w.Exit == work.Lost:
			e.ExitCode = work.NoExitCode
		}
		e.At, e.ExitCode = unit.Later(e.At, w.ExitedAt), cmp.Or(e.ExitCode, w.ExitCode)
	}
	t.Emit(e)
}

// workersOf returns what is known of an attempt's workers, by rank.
func (t *Tracker) workersOf(a *cluster.Attempt) []work.WorkerReport {
	workers := t.workers[a.ID.Job]
	if workers == nil {
		workers = make([]work.WorkerReport, len(a.Slots))
		t.workers[a.ID.Job] = workers
		t.writeOffLost(a)
	}
	return workers
}

// writeOffLost counts the attempt's workers on lost nodes as gone since the last heartbeat, unless
// the log says that they had exited.
func (t *Tracker) writeOffLost(a *cluster.Attempt) {
	for rank, slot := range a.Slots {
		w, node := &t.workersOf(a)[rank], t.State.Node(slot.Node)
		w.InEpilog = w.InEpilog && node.State != cluster.Lost
		if node.State != cluster.Lost || w.Exit != work.Alive {
			continue
		}
		w.Rank, w.Exit, w.ExitedAt, w.Detail = rank, work.Lost, unit.Later(node.LastHeartbeat, a.PlacedAt), whyLost(node)
		if exit, known := a.ExitOn(slot.Node); known {
			w.ExitedAt = exit.At
			if exit.ExitCode != work.NoExitCode {
				w.Exit, w.ExitCode, w.Detail = work.Exited, exit.ExitCode, ""
			}
		}
		if a.Started() {
			w.StartedAt = time.Time{} // its exit says nothing of how long it ran
		}
	}
}

func whyLost(n *cluster.Node) string {
	if n.DeclaredBy != "" {
		return n.DeclaredBy + " declared the node lost"
	}
	return "the node's lease ran out"
}

// settle draws the consequences of what is known of an attempt's workers: it starts when all have
// started, stops when one has gone wrong, and ends when all are gone.
func (t *Tracker) settle(a *cluster.Attempt) {
	workers := t.workersOf(a)
	if at, all := lastStart(workers); all && !a.Started() {
		if a.Stop == nil || (a.Stop.Outcome != work.LaunchFailed && at.Before(a.Stop.NoticeAt)) {
			t.Emit(event.AttemptStarted{Attempt: a.ID, At: at, Terms: a.Terms()})
		}
	}
	t.noteProgress(a, workers)
	t.alignExits(a, workers)
	t.noteFreeze(a, workers)
	t.noteOvercount(a, workers)
	own := judge(a, workers)
	if slices.ContainsFunc(workers, func(w work.WorkerReport) bool { return !w.Gone() }) {
		if own.outcome != work.Succeeded {
			t.stop(a, own)
		}
		return
	}
	endedAt := a.StartedAt
	for _, w := range workers {
		endedAt = unit.Later(endedAt, w.ExitedAt)
	}
	t.end(a, overrule(own, a, endedAt), endedAt)
}

func lastStart(workers []work.WorkerReport) (last time.Time, all bool) {
	for _, w := range workers {
		if w.StartedAt.IsZero() {
			return time.Time{}, false
		}
		last = unit.Later(last, w.StartedAt)
	}
	return last, true
}

// NoteLostNode counts the attempt's workers on lost nodes as gone, and draws the consequences.
func (t *Tracker) NoteLostNode(a *cluster.Attempt) {
	t.writeOffLost(a)
	t.settle(a)
}

// StopAsLost stops an attempt that its node can no longer carry.
func (t *Tracker) StopAsLost(a *cluster.Attempt, reason string) {
	t.stop(a, verdict{work.NodeLost, reason, work.NoExitCode, t.Now})
}

// Cancel stops the attempt of a job that has been cancelled.
func (t *Tracker) Cancel(a *cluster.Attempt, actor string) {
	t.stop(a, verdict{outcome: work.Cancelled, reason: CancelledBy(actor), exitCode: work.NoExitCode})
}

// EndNotice has an attempt that has been told to stop killed at once.
func (t *Tracker) EndNotice(a *cluster.Attempt, actor string) {
	if a.Stop.KillAt.After(t.Now) {
		t.Emit(event.NoticeShortened{Attempt: a.ID, KillAt: t.Now, Actor: actor})
	}
}

// stop tells an attempt to stop, unless it has been told before.
func (t *Tracker) stop(a *cluster.Attempt, why verdict) {
	if a.Stop != nil {
		return
	}
	t.Emit(event.AttemptStopOrdered{
		Attempt:       a.ID,
		Outcome:       why.outcome,
		Reason:        why.reason,
		KillAt:        t.Now.Add(a.Job.Notice),
		ExitCode:      why.exitCode,
		LastHeartbeat: why.noticeAt,
	})
}

func (t *Tracker) end(a *cluster.Attempt, why verdict, at time.Time) {
	run := work.Run{
		Attempt: a.ID, Terms: a.Terms(), Outcome: why.outcome,
		PlacedAt: a.PlacedAt, StartedAt: a.StartedAt, NoticeAt: why.noticeAt, EndedAt: unit.Later(at, why.noticeAt),
		Interruptions: a.Interruptions,
	}
	if run.Outcome == work.Evicted {
		run.Cause, run.SelfEvicted = a.Stop.Cause, a.Stop.SelfEvicted
	}
	workers := t.workersOf(a)
	ended := event.AttemptEnded{
		Run: run, LostWork: reportedLoss(a, run), Nodes: a.Nodes(), ExitCode: why.exitCode, Reason: why.reason,
		NodeAtFault: why.outcome == work.LaunchFailed &&
			slices.ContainsFunc(workers, func(w work.WorkerReport) bool { return w.NodeAtFault }),
	}
	if j := a.Job; run.Ran() && !run.Outcome.ClustersFault() {
		ended.RunTime = &runtimes.Sample{Kind: j.Kind(), Ran: j.Ran + run.Used(), Estimate: j.Estimate}
	}
	t.Emit(ended)
	if ended.NodeAtFault && !a.Job.Cancelled {
		t.Emit(requeue(a.Job))
		return
	}
	if a.Job.Workspace != nil && !a.Job.Cancelled {
		t.keepWorkspace(a.Job, run)
		return
	}
	questioned := t.tellWatch(a, ended, workers)
	if !questioned {
		t.Emit(t.nextStep(a.Job, a.Started(), why))
	}
}
