package fleet

import (
	"fmt"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/ebb-scheduler/ebb/loadtest/internal/program"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

const (
	// GPUsPerNode is how many GPUs a simulated node has.
	GPUsPerNode = 8
	// A node sends a heartbeat this often, or ten times in a lease if that is more.
	heartbeatEvery = 5 * time.Second
	// killTime is how long a worker outlives SIGKILL.
	killTime = 10 * time.Millisecond
	// killed is the exit code after SIGKILL, and terminated that after SIGTERM.
	killed, terminated = 137, 143
)

// A node is a machine and its workers. It is given the time, and a worker ends when it is due to
// and not when that is noticed, so a generator that is short of CPU accuses nobody.
type node struct {
	inventory   *ebbv1.Inventory
	workers     map[WorkerID]*worker
	leaseUntil  time.Time
	leaseSerial uint64
	heartbeat   time.Duration
	// clockError is how many nanoseconds the node's wall clock is ahead. Only its reports show that.
	clockError atomic.Int64
	// reportedAt is the true time of the last report, and reportedAs is the time that the report stated.
	reportedAt, reportedAs time.Time
	// unanswered are the workers whose exit or frozen time is in a report that awaits its answer.
	unanswered []*worker
	// lives are those of the workers that have ended.
	lives []*Life
}

// A worker will end at Life.End, as exit and code say, unless something ends it sooner.
type worker struct {
	Life
	exit    ebbv1.Exit
	code    int32
	detail  string
	requeue bool
	gone    bool
	// thawedAt is when its last freeze ended.
	thawedAt time.Time
}

func newNode(name string) *node {
	inventory := &ebbv1.Inventory{
		Node: name, AgentId: "loadtest", GpuModel: program.Pool, CpuMillis: 128_000, MemoryBytes: 1 << 40,
	}
	for device := range GPUsPerNode {
		inventory.GpuUuids = append(inventory.GpuUuids, fmt.Sprintf("GPU-%s-%d", name, device))
	}
	return &node{inventory: inventory, workers: map[WorkerID]*worker{}, heartbeat: heartbeatEvery}
}

func (w *worker) endBy(at time.Time, exit ebbv1.Exit, code int32, detail string) {
	if at.Before(w.End) {
		w.End, w.exit, w.code, w.detail = at, exit, code, detail
	}
}

func (w *worker) isFrozen() bool { return !w.gone && !w.FrozenAt.IsZero() }

// thaw lets a frozen worker do the rest of its work.
func (w *worker) thaw(now time.Time) {
	frozen := now.Sub(w.FrozenAt)
	w.End, w.Frozen, w.FrozenAt, w.thawedAt = w.End.Add(frozen), w.Frozen+frozen, time.Time{}, now
}

// kill ends a worker by a time. A frozen worker never runs again.
func (n *node) kill(w *worker, at time.Time, exit ebbv1.Exit, detail string) {
	if !w.isFrozen() {
		w.endBy(at, exit, killed, detail)
		return
	}
	w.End, w.exit, w.code, w.detail = at, exit, killed, detail
	w.Frozen, w.thawedAt = w.Frozen+at.Sub(w.FrozenAt), at
	n.finish(w)
}

func (n *node) finish(w *worker) {
	w.gone = true
	n.lives = append(n.lives, &w.Life)
}

// advance freezes the workers whose lease has ended, and ends those whose time has come. It reports whether any ended.
func (n *node) advance(now time.Time) (news bool) {
	for _, w := range n.workers {
		switch {
		case w.gone || w.isFrozen():
		case w.requeue && now.After(n.leaseUntil) && w.End.After(n.leaseUntil):
			w.FrozenAt = n.leaseUntil
		case !w.End.After(now):
			n.finish(w)
			news = true
		}
	}
	return news
}

// nextEnd returns when advance may next have news, if that is before the given time.
func (n *node) nextEnd(before time.Time) time.Time {
	for _, w := range n.workers {
		if !w.gone && !w.isFrozen() && w.End.Before(before) {
			before = w.End
		}
	}
	return before
}

// obey makes the node's workers those of an assignment, and reports whether any is new or thawed.
// It does as it is told, even where that doubles a GPU: the record will show it.
func (n *node) obey(now time.Time, assignment *ebbv1.Assignment) (news bool) {
	if lease := assignment.GetLease(); lease != nil && lease.GetReportTime().AsTime().Equal(n.reportedAs) {
		n.renew(now, lease)
	}
	ordered := map[WorkerID]bool{}
	for _, order := range assignment.GetWorkers() {
		id := WorkerID{order.GetAttempt().GetJob(), order.GetAttempt().GetNumber(), order.GetWorker()}
		ordered[id] = true
		switch w := n.workers[id]; {
		case w == nil && now.Before(n.leaseUntil):
			n.workers[id], news = n.launch(now, id, order), true
		case w != nil && w.isFrozen() && now.Before(n.leaseUntil):
			w.thaw(now)
			news = true
		}
		if w := n.workers[id]; w != nil && !w.isFrozen() && order.GetStop() {
			w.endBy(now.Add(order.GetNotice().AsDuration()/2), ebbv1.Exit_EXIT_EXITED, terminated, "")
		}
	}
	for id, w := range n.workers {
		switch {
		case ordered[id]:
		case w.gone:
			delete(n.workers, id)
		default:
			n.kill(w, now.Add(killTime), ebbv1.Exit_EXIT_EXITED, "the cluster counts it as gone")
		}
	}
	return news
}

// renew counts a lease from the true time of the last report, so setting the wall clock does not affect it.
func (n *node) renew(now time.Time, lease *ebbv1.Lease) {
	length := lease.GetDuration().AsDuration()
	n.leaseUntil, n.leaseSerial = n.reportedAt.Add(length), lease.GetSerial()
	n.heartbeat = min(heartbeatEvery, length/10)
	if n.leaseUntil.Before(now) { // a late answer cannot freeze a worker in the past
		n.leaseUntil = now
	}
	n.stopWaiting(now)
}

// stopWaiting notes how long the last report was under way, once it is answered or its connection has ended.
func (n *node) stopWaiting(now time.Time) {
	for _, w := range n.unanswered {
		w.ReportDelay = max(w.ReportDelay, now.Sub(n.reportedAt))
	}
	n.unanswered = nil
}

func (n *node) launch(now time.Time, id WorkerID, order *ebbv1.WorkerOrder) *worker {
	stillborn := func(exit ebbv1.Exit, detail string) *worker {
		return &worker{Life: Life{Worker: id, End: now}, exit: exit, detail: detail, gone: true}
	}
	if order.GetStarted() {
		return stillborn(ebbv1.Exit_EXIT_LOST, "the agent has no record of it")
	}
	if order.GetStop() {
		return stillborn(ebbv1.Exit_EXIT_NEVER_STARTED, "it was stopped first")
	}
	p, err := program.Parse(order.GetCommand())
	if err != nil {
		return stillborn(ebbv1.Exit_EXIT_NEVER_STARTED, err.Error())
	}
	return &worker{
		Life: Life{
			Worker: id, Node: n.inventory.GetNode(), Devices: order.GetDevices(), Share: p.Share, Start: now,
			End: now.Add(p.RunTime),
		},
		exit: ebbv1.Exit_EXIT_EXITED, requeue: order.GetRequeue(),
	}
}

func (n *node) report(now time.Time) *ebbv1.NodeReport {
	clockError := time.Duration(n.clockError.Load())
	stamp := func(t time.Time) *timestamppb.Timestamp { return timestamppb.New(t.Add(clockError)) }
	report := &ebbv1.NodeReport{Inventory: n.inventory, SendTime: stamp(now), LeaseSerial: n.leaseSerial}
	n.reportedAt, n.reportedAs = now, report.GetSendTime().AsTime()
	for id, w := range n.workers {
		r := &ebbv1.WorkerReport{Attempt: &ebbv1.AttemptId{Job: id.Job, Number: id.Attempt}, Worker: id.Rank}
		if !w.Start.IsZero() {
			r.StartTime = stamp(w.Start)
		}
		if w.gone {
			r.Exit, r.ExitTime, r.ExitCode, r.Detail = w.exit, stamp(w.End), w.code, w.detail
		}
		if w.isFrozen() {
			r.Frozen, r.ThawTime = durationpb.New(w.Frozen+now.Sub(w.FrozenAt)), stamp(now)
		} else if w.Frozen > 0 {
			r.Frozen, r.ThawTime = durationpb.New(w.Frozen), stamp(w.thawedAt)
		}
		if w.gone || r.GetFrozen() != nil {
			n.unanswered = append(n.unanswered, w)
		}
		report.Workers = append(report.Workers, r)
	}
	return report
}

// powerOff ends every worker, and returns all the lives that the node has had.
func (n *node) powerOff(now time.Time) (lives []Life) {
	n.advance(now)
	for _, w := range n.workers {
		n.kill(w, now, ebbv1.Exit_EXIT_LOST, "")
	}
	n.advance(now)
	for _, life := range n.lives {
		lives = append(lives, *life)
	}
	return lives
}
