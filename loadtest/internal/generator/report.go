package generator

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ebb-scheduler/ebb/loadtest/internal/latency"
)

// A Receipt is the cluster's word that it has a job.
type Receipt struct {
	RequestID string
	Job       uint64
	// The job was submitted between these times. They are zero if that was not timed.
	Asked, Answered time.Time
}

// Failures are the submissions that ended with one code.
type Failures struct {
	Count int
	First string
}

// A Report says what became of every job that was offered.
type Report struct {
	Offered  int
	Dropped  int
	Receipts []Receipt
	// Latency is that of the jobs with a receipt.
	Latency latency.Sample
	Failed  map[codes.Code]Failures
	Elapsed time.Duration

	mu sync.Mutex
}

func (r *Report) add(receipt Receipt, took time.Duration, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil {
		r.Receipts, r.Latency = append(r.Receipts, receipt), append(r.Latency, took)
		return
	}
	if r.Failed == nil {
		r.Failed = map[codes.Code]Failures{}
	}
	problem := status.Convert(err)
	failures := r.Failed[problem.Code()]
	failures.Count++
	if failures.Count == 1 {
		failures.First = problem.Message()
	}
	r.Failed[problem.Code()] = failures
}

func (r *Report) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "offered %d jobs in %v: %d acknowledged (%.0f a second), %d dropped at the bound in flight\n",
		r.Offered, latency.Round(r.Elapsed), len(r.Receipts), float64(len(r.Receipts))/r.Elapsed.Seconds(), r.Dropped)
	for _, code := range slices.Sorted(maps.Keys(r.Failed)) {
		fmt.Fprintf(&b, "%d failed with %v, the first: %s\n", r.Failed[code].Count, code, r.Failed[code].First)
	}
	fmt.Fprintf(&b, "from due to acknowledged: %v", r.Latency)
	return b.String()
}
