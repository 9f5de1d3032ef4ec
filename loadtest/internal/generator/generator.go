// Package generator submits jobs in an open loop. Jobs arrive on a seeded schedule, however slowly the cluster
// responds, and each job's latency is measured from its scheduled time. A cluster that stalls therefore cannot hide the
// stall by slowing the load down.
package generator

import (
	"context"
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// maxArrivals bounds the receipts that a run keeps.
const maxArrivals = 10_000_000

// A Plan is a Poisson stream of jobs.
type Plan struct {
	Seed uint64
	// Rate is in jobs a second.
	Rate     float64
	Duration time.Duration
	Mix      Mix
	// InFlight bounds the submissions that await an answer. A job that arrives beyond it is dropped.
	InFlight int
	// Patience is how long a submission may take, with all its retries.
	Patience time.Duration
}

// Check says what is wrong with a plan, if anything is.
func (p Plan) Check() error {
	switch {
	case !(p.Rate > 0) || p.Duration <= 0 || p.InFlight <= 0 || p.Patience <= 0 || p.Mix.RunTime <= 0:
		return errors.New(
			"the rate, the duration, the bound in flight, the patience and the run time must each be above zero")
	case p.Rate*p.Duration.Seconds() > maxArrivals:
		return fmt.Errorf("%g jobs a second for %v is more than %d jobs; lower either", p.Rate, p.Duration, maxArrivals)
	case len(p.Mix.Classes) == 0:
		return errors.New("the mix has no class")
	}
	return nil
}

// arrivals yields each job with its time since the start.
func (p Plan) arrivals() iter.Seq2[time.Duration, *ebbv1.SubmitJobRequest] {
	return func(yield func(time.Duration, *ebbv1.SubmitJobRequest) bool) {
		r := rand.New(rand.NewPCG(p.Seed, 0))
		for at := r.ExpFloat64() / p.Rate; at < p.Duration.Seconds(); at += r.ExpFloat64() / p.Rate {
			if !yield(time.Duration(at*float64(time.Second)), p.Mix.draw(r)) {
				return
			}
		}
	}
}

// Submit returns once a job is acknowledged, or will not be.
type Submit func(context.Context, *ebbv1.SubmitJobRequest) (*ebbv1.Job, error)

// Run submits a plan's jobs until they or the context end, and then awaits those in flight.
func Run(ctx context.Context, p Plan, submit Submit) *Report {
	report, began := &Report{}, time.Now()
	ids := RequestIDs()
	slots := make(chan struct{}, p.InFlight)
	var flying sync.WaitGroup
	for offset, request := range p.arrivals() {
		due := began.Add(offset)
		if !sleepUntil(ctx, due) {
			break
		}
		report.Offered++
		select {
		case slots <- struct{}{}:
		default:
			report.Dropped++
			continue
		}
		request.RequestId = ids(report.Offered)
		flying.Go(func() {
			defer func() { <-slots }()
			patient, cancel := context.WithTimeout(context.WithoutCancel(ctx), p.Patience)
			defer cancel()
			job, err := submit(patient, request)
			receipt := Receipt{
				RequestID: request.GetRequestId(), Job: job.GetNumber(), Asked: due, Answered: time.Now(),
			}
			report.add(receipt, time.Since(due), err)
		})
	}
	flying.Wait()
	report.Elapsed = time.Since(began)
	return report
}

// RequestIDs numbers requests apart from those of any other run, which a cluster would take for retries.
func RequestIDs() func(int) string {
	run := cryptorand.Text()[:10] + "-"
	return func(n int) string { return run + strconv.Itoa(n) }
}

func sleepUntil(ctx context.Context, t time.Time) (reached bool) {
	if wait := time.Until(t); wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// Drained returns nil if every generated job has ended.
func Drained(ctx context.Context, api ebbv1.EbbServiceClient) error {
	request := &ebbv1.ListJobsRequest{
		Name: jobName, PageSize: 1,
		States: []ebbv1.State{
			ebbv1.State_STATE_QUEUED, ebbv1.State_STATE_STARTING, ebbv1.State_STATE_RUNNING, ebbv1.State_STATE_STOPPING,
		},
	}
	for {
		page, err := api.ListJobs(ctx, request)
		if err != nil {
			return err
		}
		if jobs := page.GetJobs(); len(jobs) > 0 {
			return fmt.Errorf("job %s is in %v: %s", jobs[0].GetId(), jobs[0].GetState(), jobs[0].GetReason())
		}
		request.PageToken = page.GetNextPageToken()
		if request.GetPageToken() == "" {
			return nil
		}
	}
}
