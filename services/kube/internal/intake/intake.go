// Package intake submits an Ebb job for each Kubernetes workload, and keeps the workload's object in sync with that
// job. The object is suspended unless the job has an attempt, and is annotated with the job's status.
package intake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/types"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/kube/internal/eligibility"
	"github.com/ebb-scheduler/ebb/services/kube/internal/kubeapi"
	"github.com/ebb-scheduler/ebb/services/kube/internal/namespaces"
	"github.com/ebb-scheduler/ebb/services/kube/internal/orders"
	"github.com/ebb-scheduler/ebb/services/kube/internal/pods"
	"github.com/ebb-scheduler/ebb/services/kube/internal/queue"
	"github.com/ebb-scheduler/ebb/services/kube/internal/workloads"
)

const (
	workers = 16
	// A submission that Ebb has refused is tried again, ever less often, since nodes and budgets change.
	firstPause, longestPause = time.Second, 30 * time.Second
	// shortPause is for a wait that no event ends.
	shortPause  = 100 * time.Millisecond
	callTimeout = 30 * time.Second
)

// Dependencies are an Intake's.
type Dependencies struct {
	Bridge    work.Bridge
	Ebb       ebbv1.BridgeServiceClient
	API       *kubeapi.Client
	Book      *orders.Book
	Workloads *workloads.Store
	Pods      *pods.Store
	Budgets   *namespaces.Budgets
	Volumes   *eligibility.Volumes
	Selectors *eligibility.Registry
}

// An Intake is safe for concurrent use.
type Intake struct {
	Dependencies
	queue     queue.Queue[workloads.Key]
	explainer *explainer

	mu       sync.Mutex
	memories map[workloads.Key]*memory
}

// A memory is what has been done for a workload that its summary may not show yet. One worker has it at a time.
type memory struct {
	uid       types.UID
	job       work.JobID
	refusedAt time.Time // for the first time
	written   map[types.UID]write
}

// A write is the state that an object was given when it had some version.
type write struct {
	version string
	state   workloads.State
}

// New returns one that lasts until the context ends.
func New(ctx context.Context, d Dependencies) *Intake {
	in := &Intake{Dependencies: d, queue: queue.New[workloads.Key](ctx), memories: map[workloads.Key]*memory{}}
	in.explainer = newExplainer(ctx, d, in.Touch)
	return in
}

// Touch has a workload looked at soon.
func (in *Intake) Touch(key workloads.Key) { in.queue.Add(key) }

// TouchAll is Touch for all the workloads that satisfy a condition.
func (in *Intake) TouchAll(affected func(*workloads.Workload) bool) {
	for _, w := range in.Workloads.All() {
		if !w.Finished && affected(w) {
			in.Touch(w.Key)
		}
	}
}

// Start must come before the first report of the nodes, which would otherwise lack the waiting jobs' selectors.
func (in *Intake) Start(ctx context.Context, crew *queue.Crew) {
	for _, w := range in.Workloads.All() {
		if j := in.Book.JobOf(w.UID); j != nil && mayBePlaced(w, j) {
			_, _, _ = in.eligibilityOf(w) // reconcile reports a failure
		}
	}
	in.queue.Start(ctx, crew, workers, in.reconcile)
	in.explainer.start(ctx, crew)
}

func (in *Intake) memoryOf(key workloads.Key, w *workloads.Workload) *memory {
	in.mu.Lock()
	defer in.mu.Unlock()
	m := in.memories[key]
	if m != nil && (w == nil || m.uid != w.UID) {
		in.Selectors.Release(m.uid)
		delete(in.memories, key)
		m = nil
	}
	if m == nil && w != nil {
		m = &memory{uid: w.UID}
		in.memories[key] = m
	}
	return m
}

func (in *Intake) reconcile(ctx context.Context, key workloads.Key) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	w := in.Workloads.Get(key)
	m := in.memoryOf(key, w)
	if w == nil {
		return nil
	}
	if j := in.Book.JobOf(w.UID); j != nil {
		m.job = j.ID
		return errors.Join(in.followJob(ctx, w, m, j), in.updateEligibility(ctx, w, j))
	}
	id := m.job
	for _, o := range w.Objects {
		id = cmp.Or(id, o.Job)
	}
	if id == 0 {
		return in.submit(ctx, w, m)
	}
	return in.followEnd(ctx, w, m, id)
}

func mayBePlaced(w *workloads.Workload, j *orders.Job) bool {
	return w.Problem == nil && !w.Finished && (w.Controlled || j.Order == nil)
}

func (in *Intake) eligibilityOf(w *workloads.Workload) (_ work.Eligibility, reported bool, _ error) {
	return in.Selectors.Use(w.Namespace, w.UID, in.Volumes.With(w.Needs, w.Namespace, w.Claims), in.Book.Templates())
}

func (in *Intake) submit(ctx context.Context, w *workloads.Workload, m *memory) error {
	switch {
	case w.Problem != nil:
		return in.refuse(ctx, w, m, w.Problem.Error())
	case !w.Complete():
		return in.write(ctx, w, m, workloads.State{
			Suspended: true, Status: fmt.Sprintf("%sits group does not have %d pods yet", waiting, w.Size),
		})
	case w.Finished:
		return nil
	}
	eligible, reported, err := in.eligibilityOf(w)
	if err != nil {
		return in.refuse(ctx, w, m, err.Error())
	} else if !reported {
		in.queue.AddAfter(w.Key, shortPause)
		return nil
	}
	budget, err := in.Budgets.Of(ctx, w.Namespace)
	if err != nil {
		return err
	}
	request := w.Submission(in.Bridge, budget)
	request.Eligibility = codec.EncodeEligibility(eligible)
	response, err := in.Ebb.SubmitWorkload(ctx, request)
	if workloads.Refused(err) || status.Code(err) == codes.ResourceExhausted {
		return in.refuse(ctx, w, m, status.Convert(err).Message())
	}
	m.job = work.JobID(response.GetJob())
	in.queue.AddAfter(w.Key, longestPause) // in case the job was submitted before, and has ended since
	return err
}

func (in *Intake) refuse(ctx context.Context, w *workloads.Workload, m *memory, reason string) error {
	m.refusedAt = cmp.Or(m.refusedAt, time.Now())
	in.queue.AddAfter(w.Key, min(max(firstPause, time.Since(m.refusedAt)), longestPause))
	return in.write(ctx, w, m, workloads.State{Suspended: true, Status: refused + reason})
}

func (in *Intake) updateEligibility(ctx context.Context, w *workloads.Workload, j *orders.Job) error {
	if !mayBePlaced(w, j) {
		return nil
	}
	eligible, reported, err := in.eligibilityOf(w)
	if err != nil || eligible == codec.DecodeEligibility(j.GetEligibility()) {
		return err
	} else if !reported {
		in.queue.AddAfter(w.Key, shortPause)
		return nil
	}
	_, err = in.Ebb.SetEligibility(ctx, &ebbv1.SetEligibilityRequest{
		Bridge: string(in.Bridge), Job: uint64(j.ID), Eligibility: codec.EncodeEligibility(eligible),
	})
	return err
}

func (in *Intake) followJob(ctx context.Context, w *workloads.Workload, m *memory, j *orders.Job) error {
	current := m.stateOf(w.Objects[0])
	state := workloads.State{Suspended: true, Job: j.ID, LastStop: j.GetLastAttempt()}
	if j.Order != nil {
		in.explainer.forget(j.ID)
	}
	switch {
	case w.Finished:
		return nil
	case j.Order == nil:
		why, known := in.explainer.explanationOf(j.ID, w.Key)
		nothingToUndo := current.Job == 0 || strings.HasPrefix(current.Status, waiting)
		if !known && nothingToUndo && (current.Suspended || !w.Controlled) {
			return nil // one write will do, once Ebb has said why it waits
		}
		state.Status, state.ExpectedStart = waiting+cmp.Or(why.reason, "it is in the queue"), why.start
	case j.Order.Stopping():
		state.Status, state.LastStop = stopping+j.GetReason(), j.GetReason()
	default:
		state.Status, state.Suspended = placed+listNodes(j.Nodes()), in.hasStrays(w, j)
		if state.Suspended {
			in.queue.AddAfter(w.Key, firstPause)
		}
	}
	return in.write(ctx, w, m, state)
}

// hasStrays reports whether pods of an earlier attempt have yet to be told to stop, as after ebb node lost.
func (in *Intake) hasStrays(w *workloads.Workload, j *orders.Job) bool {
	return slices.ContainsFunc(in.Pods.OfWorkload(w.ID), func(p *pods.Pod) bool {
		stray := p.Worker != work.WorkerID{} && p.Worker.Attempt.Number < j.Order.Attempt.Number
		return stray && !p.Ended && !p.Deleting
	})
}

// followEnd stops a workload whose job has ended without it, and says how the job ended.
func (in *Intake) followEnd(ctx context.Context, w *workloads.Workload, m *memory, id work.JobID) error {
	in.Selectors.Release(w.UID)
	state := m.stateOf(w.Objects[0])
	if !strings.HasPrefix(state.Status, ended) {
		job, err := in.Ebb.GetWorkload(ctx, &ebbv1.WorkloadRequest{Bridge: string(in.Bridge), Job: uint64(id)})
		switch ours := job.GetWorkload(); {
		case err != nil && status.Code(err) != codes.NotFound:
			return err
		case workloads.KeyOf(ours) != w.Key || (!w.InGroup() && ours.GetUid() != string(w.UID)):
			return in.submit(ctx, w, m) // Ebb has been restored from a backup that is older than the job
		case !orders.Ended(job):
			in.queue.AddAfter(w.Key, longestPause) // the orders have yet to show it, or it is a group that has lost a pod
			return nil
		}
		state = workloads.State{Suspended: state.Suspended, Job: id, Status: describeEnd(job), LastStop: state.LastStop}
	}
	state.Suspended = state.Suspended || !w.Finished
	if err := in.write(ctx, w, m, state); err != nil || w.Controlled {
		return err
	}
	var failures error
	for _, pod := range w.Objects { // nothing else would ever remove the gated ones
		if !pod.Finished {
			err := in.API.Delete(ctx, kubeapi.Pods, pod.AnyVersion(), w.Notice)
			failures = errors.Join(failures, kubeapi.UnlessOutdated(err))
		}
	}
	return failures
}
