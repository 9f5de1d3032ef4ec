// Package attempts carries out the core's plans. It creates and deletes the pods of each attempt, and pins them to
// nodes. It passes the workers' reports to the code that reports nodes to Ebb.
package attempts

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/kube/core"
	"github.com/ebb-scheduler/ebb/services/kube/internal/imagepods"
	"github.com/ebb-scheduler/ebb/services/kube/internal/kubeapi"
	"github.com/ebb-scheduler/ebb/services/kube/internal/nodes"
	"github.com/ebb-scheduler/ebb/services/kube/internal/orders"
	"github.com/ebb-scheduler/ebb/services/kube/internal/podio"
	"github.com/ebb-scheduler/ebb/services/kube/internal/pods"
	"github.com/ebb-scheduler/ebb/services/kube/internal/queue"
	"github.com/ebb-scheduler/ebb/services/kube/internal/workloads"
)

const (
	workers = 16
	// writesAtOnce is for the pods of one gang.
	writesAtOnce = 16
	callTimeout  = 30 * time.Second
)

// Dependencies are a Runner's.
type Dependencies struct {
	podio.Clients
	Bridge    ebbv1.BridgeServiceClient
	Book      *orders.Book
	Pods      *pods.Store
	Nodes     *nodes.Store
	Reporter  *nodes.Reporter
	Workloads *workloads.Store
	Templates *imagepods.Templates

	Namespace, PriorityClass string
	StartTimeout             time.Duration
}

// A Runner is safe for concurrent use.
type Runner struct {
	Dependencies
	queue   queue.Queue[work.JobID]
	secrets secrets

	mu   sync.Mutex
	runs map[work.JobID]*run
}

// A run is what is remembered of a job's present attempt. One worker has it at a time.
type run struct {
	attempt work.AttemptID
	// One of these two is nil.
	image    *imageRun
	workload *core.WorkloadAttempt
	// written has the version that each pod had when it was last written to, so that no write is sent twice.
	written sync.Map
	end     context.CancelFunc
}

// NewRunner returns one that lasts until the context ends.
func NewRunner(ctx context.Context, d Dependencies) *Runner {
	return &Runner{Dependencies: d, queue: queue.New[work.JobID](ctx), runs: map[work.JobID]*run{}}
}

// Touch has a job looked at soon. Job 0 is none.
func (r *Runner) Touch(job work.JobID) {
	if job != 0 {
		r.queue.Add(job)
	}
}

// Watch follows the Secrets that bridges have made, until the context ends.
func (r *Runner) Watch(ctx context.Context) kubeapi.Synced {
	return r.secrets.start(ctx, r.API, r.Namespace, r.Touch)
}

// Start begins the work, once all that it reads is complete.
func (r *Runner) Start(ctx context.Context, crew *queue.Crew) {
	r.queue.Start(ctx, crew, workers, r.reconcile)
}

// runOf returns nil for a job that has no attempt.
func (r *Runner) runOf(ctx context.Context, id work.JobID, j *orders.Job) *run {
	r.mu.Lock()
	defer r.mu.Unlock()
	current := r.runs[id]
	if current != nil && !j.Has(work.WorkerID{Attempt: current.attempt}) {
		current.end()
		delete(r.runs, id)
		r.Reporter.SetWorkers(id, nil, nil)
		current = nil
	}
	if current != nil || j.Nodes() == nil {
		return current
	}
	current = &run{attempt: j.Order.Attempt}
	ctx, current.end = context.WithCancel(ctx)
	if j.GetWorkload() == nil {
		current.image = newImageRun(ctx, r.StartTimeout)
	} else {
		current.workload = core.NewWorkloadAttempt(r.StartTimeout)
	}
	r.runs[id] = current
	return current
}

func (r *Runner) reconcile(ctx context.Context, id work.JobID) error {
	j := r.Book.Job(id)
	var w *workloads.Workload
	var workloadID pods.WorkloadID
	if j != nil && j.GetWorkload() != nil {
		w = r.Workloads.OfJob(j.GetWorkload())
	}
	if w != nil {
		workloadID = w.ID
	}
	all := r.Pods.Take(id, workloadID)
	current := r.runOf(ctx, id, j)
	failure := errors.Join(r.deleteSecrets(ctx, id, j), r.deleteStrays(ctx, id, j, all))
	switch {
	case current != nil && current.image != nil:
		return errors.Join(failure, r.runImage(ctx, current, j, all))
	case current != nil:
		return errors.Join(failure, r.runWorkload(ctx, current, j, w, all))
	case j != nil && (w == nil || w.Finished):
		return errors.Join(failure, r.cancel(ctx, j, w))
	}
	return failure
}

// situationOf passes over the pods that cannot be the job's, whatever their annotations say.
func (r *Runner) situationOf(j *orders.Job, all []*pods.Pod) (*core.Situation, map[core.PodID]*pods.Pod) {
	s := &core.Situation{Now: time.Now(), Order: *j.Order, NodeStates: codec.Each(j.Nodes(), r.Nodes.State)}
	byID := map[core.PodID]*pods.Pod{}
	for _, p := range all {
		if w := j.GetWorkload(); (w == nil && p.Made) || (w != nil && p.Workload.Namespace == w.GetNamespace()) {
			s.Pods, byID[p.ID] = append(s.Pods, &p.Pod), p
		}
	}
	return s, byID
}

func (r *Runner) report(j *orders.Job, plan core.Plan) {
	r.Reporter.SetWorkers(j.ID, j.Nodes(), plan.Reports)
	if !plan.WakeAt.IsZero() {
		r.queue.AddAfter(j.ID, time.Until(plan.WakeAt))
	}
}

// write sends a write that depends on a pod's version, unless that has been done.
func (current *run) write(p *pods.Pod, send func() error) error {
	if version, _ := current.written.Load(p.ID); version == p.Ref.Version {
		return nil
	}
	err := kubeapi.UnlessOutdated(send())
	if err == nil {
		current.written.Store(p.ID, p.Ref.Version)
	}
	return err
}

// deleteStrays deletes the pods that are left of a job's earlier attempts. It leaves those that have ended to their
// users, and those that a suspended workload's controller is about to delete to that controller.
func (r *Runner) deleteStrays(ctx context.Context, id work.JobID, j *orders.Job, all []*pods.Pod) error {
	return forEach(all, func(p *pods.Pod) error {
		// The API server removes an ended pod in two steps, and may stop between them if its client dies.
		// So an ended pod is deleted again even if its deletion has begun.
		if p.Worker.Attempt.Job != id || j.Has(p.Worker) || p.Vanished || (p.Deleting && !p.Ended) || (p.Ended && !p.Made) {
			return nil
		}
		if owner := r.Workloads.Owner(p.Workload); owner != nil && owner.Controlled && !owner.Finished {
			return nil
		}
		const grace = corev1.DefaultTerminationGracePeriodSeconds * time.Second
		return kubeapi.UnlessOutdated(r.API.Delete(ctx, kubeapi.Pods, p.Ref.AnyVersion(), grace))
	})
}

// forEach makes a call for each item, several at once, and returns the first failure.
func forEach[T any](items []T, call func(T) error) error {
	if len(items) == 1 {
		return call(items[0])
	}
	var calls errgroup.Group
	calls.SetLimit(writesAtOnce)
	for _, item := range items {
		calls.Go(func() error { return call(item) })
	}
	return calls.Wait()
}
