package faults

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ebb-scheduler/ebb/loadtest/internal/client"
	"github.com/ebb-scheduler/ebb/loadtest/internal/generator"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// A pulse tells from the load itself whether the cluster takes jobs.
type pulse struct {
	mu sync.Mutex
	// next is shared by the submissions that have begun since the last call of await.
	next chan time.Time
	// refusals counts the times that a submission was refused for want of room.
	refusals atomic.Int64
}

// submit repeats a submission that is refused for want of room, as its user would.
func (p *pulse) submit(ctx context.Context, admin *client.Client, request *ebbv1.SubmitJobRequest) (*ebbv1.Job, error) {
	for {
		job, err := client.Call(ctx, admin, ebbv1.EbbServiceClient.SubmitJob, request)
		if status.Code(err) != codes.ResourceExhausted || ctx.Err() != nil {
			return job, err
		}
		p.refusals.Add(1)
		sleep(ctx, time.Second)
	}
}

// submitTo gives up on the submissions in flight as soon as the run has failed.
func (p *pulse) submitTo(run context.Context, admin *client.Client) generator.Submit {
	return func(ctx context.Context, request *ebbv1.SubmitJobRequest) (*ebbv1.Job, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(run, cancel)()
		p.mu.Lock()
		acknowledged := p.next
		p.mu.Unlock()
		job, err := p.submit(ctx, admin, request)
		if err == nil {
			select {
			case acknowledged <- time.Now():
			default:
			}
		}
		return job, err
	}
}

// await returns the time of the first acknowledgement of a submission that has yet to begin.
// So a leader that is dead or paused by now cannot be the one that gives it.
func (p *pulse) await(ctx context.Context) (time.Time, error) {
	acknowledged := make(chan time.Time, 1)
	p.mu.Lock()
	p.next = acknowledged
	p.mu.Unlock()
	select {
	case at := <-acknowledged:
		return at, nil
	case <-time.After(patience):
		return time.Time{}, fmt.Errorf("no new submission was acknowledged in %v", patience)
	case <-ctx.Done():
		return time.Time{}, context.Cause(ctx)
	}
}
