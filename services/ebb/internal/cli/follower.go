package cli

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/client"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

const (
	// A job that has just changed is looked at often, so that a short one is not kept waiting.
	firstLook = 20 * time.Millisecond
	lastLook  = time.Second
	// The figures in a reason move all the time, so the same obstacle is not told more often than this.
	retellEvery = time.Minute
)

// A follower says on standard error what becomes of one job.
type follower struct {
	*remote
	id string

	// The last attempts that it has said these things of.
	running, stopping, requeued uint32

	wait       *ebbv1.Explanation // the last that it told
	waitToldAt time.Time
}

func hasEnded(job *ebbv1.Job) bool { return job.GetEndTime() != nil }

// runningAttempt returns nil if there is none.
func runningAttempt(job *ebbv1.Job) *ebbv1.Attempt {
	for _, a := range job.GetAttempts() {
		if a.GetStartTime() != nil && a.GetEndTime() == nil {
			return a
		}
	}
	return nil
}

// until follows the job until a condition holds of it.
func (f *follower) until(ctx context.Context, done func(*ebbv1.Job) bool) (job *ebbv1.Job, err error) {
	for pause := firstLook; ; pause = min(lastLook, pause+pause/4) {
		before := job.GetState()
		if err := outlast(ctx, func() { f.say("the cluster is not answering; trying again") }, func() error {
			job, err = f.GetJob(ctx, &ebbv1.GetJobRequest{Id: f.id})
			return err
		}); err != nil {
			return nil, err
		}
		f.tell(ctx, job)
		if done(job) {
			return job, nil
		}
		if job.GetState() != before {
			pause = firstLook
		}
		client.Sleep(ctx, pause)
	}
}

func (f *follower) say(news string) { fmt.Fprintln(os.Stderr, "ebb:", news) }

func (f *follower) tell(ctx context.Context, job *ebbv1.Job) {
	for i, a := range job.GetAttempts() {
		number, isLast := a.GetNumber(), i == len(job.GetAttempts())-1
		if a.GetStartTime() != nil && number > f.running {
			f.running, f.wait = number, nil
			f.say(show.Running(job, a))
		}
		if isLast && job.GetState() == ebbv1.State_STATE_STOPPING && number > f.stopping {
			f.stopping = number
			f.say(show.Status(job))
		}
		if a.GetEndTime() != nil && (!isLast || !hasEnded(job)) && number > f.requeued {
			f.requeued = number
			f.say(show.Requeued(job, a))
		}
	}
	if job.GetState() == ebbv1.State_STATE_QUEUED && !show.IsStoppedWorkspace(job) {
		f.tellWait(ctx, job)
	}
}

func (f *follower) tellWait(ctx context.Context, job *ebbv1.Job) {
	sinceTold := time.Since(f.waitToldAt)
	if f.wait != nil && job.GetReason() == f.wait.GetReason() && sinceTold < retellEvery {
		return
	}
	e, err := f.ExplainJob(ctx, &ebbv1.ExplainJobRequest{Id: f.id})
	if err != nil || e.GetState() != ebbv1.State_STATE_QUEUED || e.GetObstacle() == ebbv1.Obstacle_OBSTACLE_NONE {
		return // the next look tells
	}
	if f.wait != nil && e.GetObstacle() == f.wait.GetObstacle() {
		moved := e.GetStart().GetStartTime().AsTime().Sub(f.wait.GetStart().GetStartTime().AsTime()).Abs() > 5*retellEvery
		if sinceTold < retellEvery {
			return
		} else if !moved && e.GetReason() == f.wait.GetReason() {
			f.waitToldAt = time.Now()
			return
		}
	}
	f.wait, f.waitToldAt = e, time.Now()
	f.say(show.Waiting(e, time.Now()))
}

// outlast repeats a call for as long as the cluster is away, since the job goes on meanwhile.
func outlast(ctx context.Context, onOutage func(), call func() error) error {
	onOutage = sync.OnceFunc(onOutage)
	for delays := client.NewBackoff(); ; client.Sleep(ctx, delays.NextBackOff()) {
		if err := call(); status.Code(err) != codes.Unavailable || ctx.Err() != nil {
			return err
		}
		onOutage()
	}
}
