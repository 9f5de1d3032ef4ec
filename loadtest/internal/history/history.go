// Package history reads the jobs and charges in a cluster's event log. It checks them against the responses that
// clients received, the workers that nodes ran, and the contents of the ledger.
package history

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// An Attempt names one attempt of a job.
type Attempt struct {
	Job    uint64
	Number uint32
}

func attemptOf(id *ebbv1.AttemptId) Attempt { return Attempt{id.GetJob(), id.GetNumber()} }

func (a Attempt) String() string { return fmt.Sprintf("%d.%d", a.Job, a.Number) }

// A History keeps every mention, so that what the log says twice shows twice.
type History struct {
	// Jobs are by request id.
	Jobs     map[string][]uint64
	Endings  map[uint64][]ebbv1.State
	Placed   map[Attempt]bool
	Outcomes map[Attempt][]ebbv1.Outcome
	// Ratings are in millionths of the currency.
	Ratings map[Attempt][]int64
	Charges map[Attempt][]*ebbv1.ChargePosted

	gpus tenancy
	// submittedAt has the time of the commit of each job, and latest that of the newest commit.
	submittedAt map[uint64]time.Time
	latest      time.Time
	// onLostNode are the attempts that had a node when it was lost.
	onLostNode map[Attempt]bool
}

// New returns the history of an empty log.
func New() *History {
	return &History{
		Jobs: map[string][]uint64{}, Endings: map[uint64][]ebbv1.State{}, Placed: map[Attempt]bool{},
		Outcomes: map[Attempt][]ebbv1.Outcome{}, Ratings: map[Attempt][]int64{},
		Charges: map[Attempt][]*ebbv1.ChargePosted{}, submittedAt: map[uint64]time.Time{},
		onLostNode: map[Attempt]bool{},
		gpus:       tenancy{slots: map[Attempt][]*ebbv1.Slot{}, taken: map[gpu]int64{}},
	}
}

// Read folds an export of the log, so it depends on no gateway's view.
func Read(ctx context.Context, api ebbv1.EbbServiceClient) (*History, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := api.ExportLog(ctx, &ebbv1.ExportLogRequest{})
	if err != nil {
		return nil, fmt.Errorf("export the log: %w", err)
	}
	h := New()
	for entry, err := range events.ReadExport(&download{stream: stream}) {
		if err != nil {
			return nil, fmt.Errorf("export the log: %w", err)
		}
		for _, e := range entry.Commit.GetEvents() {
			h.Apply(entry.Time(), e)
		}
	}
	return h, nil
}

// Apply notes one event, which was committed at a time.
func (h *History) Apply(at time.Time, e *ebbv1.Event) {
	if at.After(h.latest) {
		h.latest = at
	}
	switch e := e.GetKind().(type) {
	case *ebbv1.Event_JobSubmitted:
		note(h.Jobs, e.JobSubmitted.GetRequestId(), e.JobSubmitted.GetJob())
		h.submittedAt[e.JobSubmitted.GetJob()] = at
	case *ebbv1.Event_JobEnded:
		note(h.Endings, e.JobEnded.GetJob(), e.JobEnded.GetState())
	case *ebbv1.Event_AttemptPlaced:
		h.Placed[attemptOf(e.AttemptPlaced.GetAttempt())] = true
		h.gpus.take(attemptOf(e.AttemptPlaced.GetAttempt()), e.AttemptPlaced.GetSlots())
	case *ebbv1.Event_AttemptEnded:
		note(h.Outcomes, attemptOf(e.AttemptEnded.GetAttempt()), e.AttemptEnded.GetOutcome())
		h.gpus.release(attemptOf(e.AttemptEnded.GetAttempt()))
	case *ebbv1.Event_NodeLost:
		for attempt, slots := range h.gpus.slots {
			if slices.ContainsFunc(slots, func(s *ebbv1.Slot) bool { return s.GetNode() == e.NodeLost.GetNode() }) {
				h.onLostNode[attempt] = true
			}
		}
	case *ebbv1.Event_AttemptRated:
		note(h.Ratings, attemptOf(e.AttemptRated.GetAttempt()), e.AttemptRated.GetChargeMicros())
	case *ebbv1.Event_ChargePosted:
		note(h.Charges, attemptOf(e.ChargePosted.GetAttempt()), e.ChargePosted)
	}
}

func note[K comparable, V any](mentions map[K][]V, of K, value V) {
	mentions[of] = append(mentions[of], value)
}

// A download joins the chunks of an export.
type download struct {
	stream ebbv1.EbbService_ExportLogClient
	rest   []byte
}

func (d *download) Read(p []byte) (int, error) {
	for len(d.rest) == 0 {
		chunk, err := d.stream.Recv()
		if err != nil {
			return 0, err
		}
		d.rest = chunk.GetData()
	}
	n := copy(p, d.rest)
	d.rest = d.rest[n:]
	return n, nil
}
