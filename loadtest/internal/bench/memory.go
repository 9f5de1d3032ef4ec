package bench

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ebb-scheduler/ebb/loadtest/internal/client"
	"github.com/ebb-scheduler/ebb/loadtest/internal/ebb"
	"github.com/ebb-scheduler/ebb/loadtest/internal/generator"
	"github.com/ebb-scheduler/ebb/loadtest/internal/program"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

const (
	memoryJobs = 300_000
	// settleTime is how long a server is left alone before its memory is read.
	settleTime = 45 * time.Second
)

// A footprint is the resident bytes for each job, beyond those of an empty cluster.
type footprint struct{ queued, cancelled float64 }

func (b *Bench) memory(ctx context.Context) ([]Row, error) {
	const mostBytes = 1500
	ours, first, err := both(b, func(r Release) (f footprint, err error) {
		err = b.withOneNode(ctx, r, func(up *ebb.Up) (err error) {
			f, err = weighJobs(ctx, up)
			return err
		})
		return f, err
	})
	kilobytes := func(n float64) string { return fmt.Sprintf("%.2f kB", n/1000) }
	cancelled := Row{
		Work: "the same after they are cancelled", Ebb: kilobytes(ours.cancelled),
		Beside: inFirstRelease(kilobytes(first.cancelled)),
	}
	return []Row{
		{
			Work: "memory of ebb up for each of 300,000 queued jobs", Ebb: kilobytes(ours.queued),
			Beside: inFirstRelease(kilobytes(first.queued)), Target: "at most " + kilobytes(mostBytes),
			Verdict: holdsIf(ours.queued <= mostBytes),
		},
		cancelled.atMost(ours.cancelled/ours.queued, 0.5),
	}, err
}

// weighJobs submits jobs one by one, each with a command of its own.
func weighJobs(ctx context.Context, up *ebb.Up) (footprint, error) {
	ids := generator.RequestIDs()
	empty, err := up.Memory()
	if err != nil {
		return footprint{}, err
	}
	after := func(call func(job int) error) (float64, error) {
		var calls errgroup.Group
		calls.SetLimit(512)
		for job := 1; job <= memoryJobs; job++ {
			calls.Go(func() error { return call(job) })
		}
		if err := calls.Wait(); err != nil {
			return 0, err
		}
		time.Sleep(settleTime)
		bytes, err := up.Memory()
		return float64(bytes-empty) / memoryJobs, err
	}
	queued, err := after(func(job int) error {
		request := generator.Job(program.WholeGPU, time.Hour+time.Duration(job)*time.Millisecond)
		request.RequestId = ids(job)
		_, err := client.Call(ctx, up.Admin, ebbv1.EbbServiceClient.SubmitJob, request)
		return err
	})
	if err != nil {
		return footprint{}, err
	}
	cancelled, err := after(func(job int) error {
		request := &ebbv1.CancelJobRequest{Id: strconv.Itoa(memoryJobs + 1 - job)}
		_, err := client.Call(ctx, up.Admin, ebbv1.EbbServiceClient.CancelJob, request)
		return err
	})
	return footprint{queued, cancelled}, err
}
