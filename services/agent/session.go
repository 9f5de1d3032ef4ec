package agent

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/agent/internal/workerdir"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bootclock"
)

// A node sends a heartbeat this often, or ten times in a lease if that is more.
const heartbeatEvery = 5 * time.Second

// launchesAtOnce keeps a large gang from holding up the heartbeats. The rest follow at once, since
// each start is reported, and each report is answered with the whole assignment.
const launchesAtOnce = 16

// A session is one connection to a gateway. All that outlasts it is in the workers' directories,
// so reconnecting is the same as restarting.
type session struct {
	*Agent
	client   ebbv1.AgentServiceClient
	stream   ebbv1.AgentService_AttendClient
	address  work.Address // the node's, which may be that of this connection
	workers  map[work.WorkerID]*worker
	news     chan work.WorkerReport
	watchers sync.WaitGroup

	position uint64
	lease    lease // zero until the first answer

	due          bool // a report, for news or as a heartbeat
	unanswered   bool // the last report
	cannotRecord bool // the last assignment
}

func (a *Agent) attend(ctx context.Context, client ebbv1.AgentServiceClient, heard func()) error {
	s := &session{
		Agent: a, client: client, workers: map[work.WorkerID]*worker{}, news: make(chan work.WorkerReport),
	}
	defer s.watchers.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)

	var err error
	if s.stream, err = client.Attend(ctx); err != nil {
		return err
	}
	s.address = cmp.Or(a.Inventory.Address, localAddress(s.stream.Context()))
	dirs, err := a.root.List()
	if err != nil {
		return err
	}
	for id, dir := range dirs {
		s.adopt(ctx, id, dir, nil)
	}
	assignments := make(chan *ebbv1.Assignment)
	s.watchers.Go(func() { cancel(s.receive(ctx, assignments)) })

	for beat := time.NewTimer(0); err == nil; {
		select {
		case assignment := <-assignments:
			s.obey(ctx, assignment)
			if lease := assignment.GetLease(); s.unanswered && s.leases.answersLastReport(lease) {
				s.unanswered = false
				beat.Reset(min(heartbeatEvery, lease.GetDuration().AsDuration()/10))
				heard()
			}
		case report := <-s.news:
			s.workers[report.WorkerID].report, s.due = report, true
		case <-s.gpus.Changed():
			s.due = true
		case <-s.accounts.Answered():
			s.due = true // the answer to a report brings again the orders that waited
		case <-beat.C:
			s.due = true
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
		s.shareWorkers()
		// News gathers while a report is on its way. Reports that queued would each earn a whole
		// assignment, and their time in the queue would be charged to the jobs that they end.
		if err == nil && s.due && !s.unanswered {
			s.due, s.unanswered = false, true
			err = s.report()
		}
	}
	return err
}

func (s *session) receive(ctx context.Context, assignments chan<- *ebbv1.Assignment) error {
	for {
		assignment, err := s.stream.Recv()
		if err != nil {
			return err
		}
		select {
		case assignments <- assignment:
		case <-ctx.Done():
			return nil
		}
	}
}

func (s *session) report() error {
	inventory := s.Inventory
	inventory.Address = s.address
	report := &ebbv1.NodeReport{Inventory: codec.EncodeInventory(inventory), Gpus: s.gpus.Reports(), Trouble: s.disk.trouble()}
	for id, w := range s.workers {
		worker := codec.EncodeWorkerReport(w.currentReport())
		worker.GpuUse = s.gpus.Use(id, w.devices)
		report.Workers = append(report.Workers, worker)
	}
	s.leases.stamp(report)
	if err := s.stream.Send(report); !errors.Is(err, io.EOF) {
		return err
	}
	return nil // the stream has ended, and Recv says why
}

// obey makes the node's workers those of the assignment.
func (s *session) obey(ctx context.Context, assignment *ebbv1.Assignment) {
	if assignment.GetPosition() < s.position {
		return
	}
	s.position = assignment.GetPosition()
	granted, renewed := s.leases.translate(assignment.GetLease())
	if renewed {
		s.lease = granted
	} else if s.lease == (lease{}) {
		return // the answer to the first report brings these orders again
	}
	ordered, known := map[work.WorkerID]bool{}, len(s.workers)
	for _, order := range assignment.GetWorkers() {
		id := work.WorkerID{Attempt: codec.DecodeAttemptID(order.GetAttempt()), Rank: int(order.GetWorker())}
		ordered[id] = true
		if s.workers[id] == nil && len(s.workers) < known+launchesAtOnce {
			s.takeUp(ctx, id, order)
		}
		if w := s.workers[id]; w != nil {
			w.devices = codec.DecodeDevices(order.GetDevices())
			w.follow(order, s.lease)
		}
	}
	var failure error
	for id, w := range s.workers {
		if !ordered[id] {
			s.dismiss(id, w)
		}
		failure = cmp.Or(failure, w.deliver())
	}
	if renewed {
		failure = cmp.Or(failure, s.leases.keep(s.lease, assignment.GetReceipt(), failure == nil))
	}
	if failure != nil && !s.cannotRecord {
		s.logger.Warn("a lease or a stop could not be written; the agent tries again with each heartbeat", "error", failure)
	}
	s.cannotRecord = failure != nil
}

// takeUp launches a worker that the node does not have, unless it must wait or it is too late.
func (s *session) takeUp(ctx context.Context, id work.WorkerID, order *ebbv1.WorkerOrder) {
	switch {
	case bootclock.Now() >= s.lease.end: // it may have been started elsewhere by now; the next lease will tell
	case order.GetStarted():
		s.finish(id, workerdir.Status{Exit: work.Lost, ExitedAt: time.Now(), Detail: "the agent has no record of it"})
	case order.GetStop():
		s.finish(id, workerdir.NeverStarted("it was stopped first"))
	case !s.awaitsAccount(order.GetUnixUser()):
		starting := s.beginStartup(id, order)
		dir, err := s.root.Create(id)
		if err == nil {
			err = s.launch(dir, order, s.lease)
		}
		if err != nil {
			status := workerdir.NeverStarted(err.Error())
			starting.after(status)
			s.disk.expire() // so that a full disk is reported together with the launch that it cost
			s.finish(id, status)
			return
		}
		s.adopt(ctx, id, dir, starting)
	}
}

// finish reports the end of a worker that never had a supervisor here.
func (s *session) finish(id work.WorkerID, status workerdir.Status) {
	dir, err := s.root.Create(id)
	if err == nil {
		_ = dir.Status().Store(status) // the report does not depend on it, and nothing has run
	}
	s.workers[id], s.due = &worker{dir: dir, report: exitReport(work.WorkerReport{WorkerID: id}, status)}, true
}

// dismiss kills a worker that the log no longer knows, and forgets it once it is gone.
func (s *session) dismiss(id work.WorkerID, w *worker) {
	if w.alive() {
		w.dismiss()
		return
	}
	delete(s.workers, id)
	s.watchers.Go(func() { // a large scratch directory must not hold up the heartbeats
		if err := w.dir.Remove(); err != nil {
			s.logger.Warn("a worker's directory is left behind", "error", err)
		}
	})
}

func (s *session) adopt(ctx context.Context, id work.WorkerID, dir workerdir.Dir, starting *startup) {
	s.workers[id] = loadWorker(id, dir)
	w := &watcher{
		id: id, dir: dir, gpus: s.gpus, logger: s.logger, starting: starting, lastSeen: s.leases.held.Renewed,
		output: &shipper{id: id, dir: dir, node: s.Inventory.Node, client: s.client, logger: s.logger},
	}
	s.watchers.Go(func() { w.watch(ctx, s.news) })
}
