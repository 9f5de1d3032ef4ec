package history_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/ebb-scheduler/ebb/loadtest/internal/fleet"
	"github.com/ebb-scheduler/ebb/loadtest/internal/generator"
	"github.com/ebb-scheduler/ebb/loadtest/internal/history"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// evidence is all that a run leaves behind.
type evidence struct {
	log      []*ebbv1.Event
	receipts []generator.Receipt
	record   fleet.Record
	usage    []*ebbv1.UsageRow
	// clockError is how far the log's time is ahead.
	clockError time.Duration
}

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// The events of each job, in their order.
const (
	submitted = iota
	placed
	attemptEnded
	jobEnded
	charged
	rated
	eventsPerJob
)

// sound returns two jobs that took turns on one GPU, for 2 s and 7 millionths each.
func sound() *evidence {
	e := &evidence{}
	for i, request := range []string{"a", "b"} {
		job := uint64(i + 1)
		attempt := &ebbv1.AttemptId{Job: job, Number: 1}
		e.log = append(e.log,
			&ebbv1.Event{
				Kind: &ebbv1.Event_JobSubmitted{JobSubmitted: &ebbv1.JobSubmitted{Job: job, RequestId: request}},
			},
			&ebbv1.Event{
				Kind: &ebbv1.Event_AttemptPlaced{
					AttemptPlaced: &ebbv1.AttemptPlaced{
						Attempt: attempt, Slots: []*ebbv1.Slot{{Node: "n1", Devices: []uint32{3}, GpuMillis: 1000}},
					},
				},
			},
			&ebbv1.Event{
				Kind: &ebbv1.Event_AttemptEnded{
					AttemptEnded: &ebbv1.AttemptEnded{Attempt: attempt, Outcome: ebbv1.Outcome_OUTCOME_SUCCEEDED},
				},
			},
			&ebbv1.Event{
				Kind: &ebbv1.Event_JobEnded{JobEnded: &ebbv1.JobEnded{Job: job, State: ebbv1.State_STATE_SUCCEEDED}},
			},
			&ebbv1.Event{Kind: &ebbv1.Event_ChargePosted{ChargePosted: &ebbv1.ChargePosted{
				Attempt: attempt, Number: 1, AmountMicros: 7, Duration: durationpb.New(2 * time.Second),
				Terms: &ebbv1.Terms{GpuMillis: 1000},
			}}},
			&ebbv1.Event{
				Kind: &ebbv1.Event_AttemptRated{AttemptRated: &ebbv1.AttemptRated{Attempt: attempt, ChargeMicros: 7}},
			})
		e.receipts = append(e.receipts, generator.Receipt{RequestID: request, Job: job, Asked: noon, Answered: noon})
		e.record = append(e.record, fleet.Life{
			Worker: fleet.WorkerID{Job: job, Attempt: 1}, Node: "n1", Start: noon, End: noon.Add(2 * time.Second),
		})
		e.usage = append(e.usage, &ebbv1.UsageRow{
			Attempt: history.Attempt{Job: job, Number: 1}.String(), ChargeMicros: 7, GpuMilliSeconds: 2000,
		})
	}
	return e
}

func (e *evidence) findings() []string {
	h := history.New()
	for _, event := range e.log {
		h.Apply(noon.Add(e.clockError), event)
	}
	overcharges, _ := h.CheckChargedTime(e.record, time.Minute)
	return slices.Concat(h.CheckReceipts(e.receipts), h.CheckEndings(), h.CheckGPUs(), h.CheckWorkers(e.record),
		h.CheckCharges(), h.CheckUsage(&ebbv1.Usage{Rows: e.usage}), h.CheckTimes(e.receipts, noon), overcharges)
}

func lose(event int) func(*evidence) {
	return func(e *evidence) { e.log = slices.Delete(e.log, event, event+1) }
}

func repeat(event int) func(*evidence) {
	return func(e *evidence) { e.log = slices.Insert(e.log, event, e.log[event]) }
}

func overlap(e *evidence) {
	e.log[attemptEnded], e.log[eventsPerJob+placed] = e.log[eventsPerJob+placed], e.log[attemptEnded]
}

func TestASoundRunHasNoFindings(t *testing.T) {
	e := sound()
	if findings := e.findings(); len(findings) > 0 {
		t.Errorf("jobs that take turns give %q", findings)
	}
	for _, i := range []int{placed, eventsPerJob + placed} {
		e.log[i].GetAttemptPlaced().Slots[0].GpuMillis = 500
	}
	overlap(e)
	if findings := e.findings(); len(findings) > 0 {
		t.Errorf("jobs with half a GPU each give %q", findings)
	}
}

func TestEachCheckCanFail(t *testing.T) {
	for want, doctor := range map[string]func(*evidence){
		"request a was acknowledged as job 1, but the log has []":  lose(submitted),
		"request b was acknowledged as job 9, but the log has [2]": func(e *evidence) { e.receipts[1].Job = 9 },
		"request a is in the log 2 times, as jobs [1 2]": func(e *evidence) {
			e.log[eventsPerJob].GetJobSubmitted().RequestId = "a"
		},
		"job 1 was submitted more than once": func(e *evidence) {
			e.log[eventsPerJob].GetJobSubmitted().Job = 1
		},
		"job 1 ended 0 times":       lose(jobEnded),
		"job 1 ended 2 times":       repeat(jobEnded),
		"attempt 1.1 ended 0 times": lose(attemptEnded),
		"attempt 1.1 ended 2 times": repeat(attemptEnded),

		"attempt 2.1 was placed on GPU 3 of n1, which had no room": overlap,
		"attempt 1.1 was placed twice":                             repeat(placed),
		"ran on n1, but the log never placed it": func(e *evidence) {
			e.record[0].Worker.Attempt = 2
		},
		"attempt 1.1 succeeded, but no node ran it": func(e *evidence) { e.record = e.record[1:] },

		"attempt 1.1 was rated 0 times":              lose(rated),
		"attempt 1.1 was rated 2 times":              repeat(rated),
		"rated at 7 millionths, but charged 0":       lose(charged),
		"rated at 7 millionths, but charged 14":      repeat(charged),
		"attempt 1.1 has charge 1 where 2 should be": repeat(charged),
		"attempt 1.1 was charged, but never placed":  lose(placed),

		"the log's time is 1m0s ahead":         func(e *evidence) { e.clockError = time.Minute },
		"but the log says 2026-01-01 11:59:00": func(e *evidence) { e.clockError = -time.Minute },
		"attempt 1.1 was charged for 9s, but ran for 2s": func(e *evidence) {
			e.log[charged].GetChargePosted().Duration = durationpb.New(9 * time.Second)
			e.record[0].End, e.record[0].Frozen = noon.Add(9*time.Second), 7*time.Second
		},

		"1.1 has 0 millionths for 0 GPU-seconds in the ledger": func(e *evidence) { e.usage = e.usage[1:] },
		"1.1 has 14 millionths for 4 GPU-seconds in the ledger": func(e *evidence) {
			e.usage = append(e.usage, e.usage[0])
		},
		"in the ledger, but no charge in the log": func(e *evidence) {
			e.usage = append(e.usage, &ebbv1.UsageRow{Attempt: "3.1"})
		},
	} {
		e := sound()
		doctor(e)
		if got := strings.Join(e.findings(), "\n"); !strings.Contains(got, want) {
			t.Errorf("want a finding that says %q, got:\n%s", want, got)
		}
	}
}
