package fleet

import (
	"fmt"
	"time"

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
	// lives are those of the workers that have ended.
	lives []Life
}

// A worker will end at Life.End, as exit and code say, unless something ends it sooner.
type worker struct {
	Life
	exit    ebbv1.Exit
	code    int32
	detail  string
	notice  time.Duration
	requeue bool
	gone    bool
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

// advance ends the workers whose time has come, and reports whether there were any. A worker that
// loses its lease is not frozen: it runs for all its notice, which is the worst that placement must allow for.
func (n *node) advance(now time.Time) (news bool) {
	for _, w := range n.workers {
		if w.gone {
			continue
		}
		if w.requeue && now.After(n.leaseUntil) {
			w.endBy(n.leaseUntil.Add(w.notice), ebbv1.Exit_EXIT_LOST, killed, "its lease ran out")
		}
		if !w.End.After(now) {
			w.gone, news = true, true
			n.lives = append(n.lives, w.Life)
		}
	}
	return news
}

// nextEnd returns when advance may next have news, if that is before the given time.
func (n *node) nextEnd(before time.Time) time.Time {
	for _, w := range n.workers {
		if !w.gone && w.End.Before(before) {
			before = w.End
		}
	}
	return before
}

// obey makes the node's workers those of an assignment, and reports whether any is new.
// It does as it is told, even where that doubles a GPU: the record will show it.
func (n *node) obey(now time.Time, assignment *ebbv1.Assignment) (news bool) {
	if lease := assignment.GetLease(); lease != nil {
		length := lease.GetDuration().AsDuration()
		n.leaseUntil, n.heartbeat = lease.GetReportTime().AsTime().Add(length), min(heartbeatEvery, length/10)
		n.leaseSerial = lease.GetSerial()
	}
	ordered := map[WorkerID]bool{}
	for _, order := range assignment.GetWorkers() {
		id := WorkerID{order.GetAttempt().GetJob(), order.GetAttempt().GetNumber(), order.GetWorker()}
		ordered[id] = true
		switch w := n.workers[id]; {
		case w == nil && now.Before(n.leaseUntil):
			n.workers[id], news = n.launch(now, id, order), true
		case w != nil && order.GetStop():
			w.endBy(now.Add(order.GetNotice().AsDuration()/2), ebbv1.Exit_EXIT_EXITED, terminated, "")
		}
	}
	for id, w := range n.workers {
		switch {
		case ordered[id]:
		case w.gone:
			delete(n.workers, id)
		default:
			w.endBy(now.Add(killTime), ebbv1.Exit_EXIT_EXITED, killed, "the cluster counts it as gone")
		}
	}
	return news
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
		exit: ebbv1.Exit_EXIT_EXITED, notice: order.GetNotice().AsDuration(), requeue: order.GetRequeue(),
	}
}

func (n *node) report(now time.Time) *ebbv1.NodeReport {
	report := &ebbv1.NodeReport{Inventory: n.inventory, SendTime: timestamppb.New(now), LeaseSerial: n.leaseSerial}
	for id, w := range n.workers {
		r := &ebbv1.WorkerReport{Attempt: &ebbv1.AttemptId{Job: id.Job, Number: id.Attempt}, Worker: id.Rank}
		if !w.Start.IsZero() {
			r.StartTime = timestamppb.New(w.Start)
		}
		if w.gone {
			r.Exit, r.ExitTime, r.ExitCode, r.Detail = w.exit, timestamppb.New(w.End), w.code, w.detail
		}
		report.Workers = append(report.Workers, r)
	}
	return report
}

// powerOff ends every worker, and returns all the lives that the node has had.
func (n *node) powerOff(now time.Time) []Life {
	for _, w := range n.workers {
		w.endBy(now, ebbv1.Exit_EXIT_LOST, killed, "")
	}
	n.advance(now)
	return n.lives
}
