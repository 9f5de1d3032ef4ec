package simulator

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/types/known/timestamppb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/input/clusterfile"
	"github.com/ebb-scheduler/ebb/services/internal/verify/hindsight"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/replay"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

// newYearsEve is the log of an hp job that finds two nodes full of spot work, just before a month ends.
func newYearsEve(t *testing.T) codec.Commits {
	c, err := clusterfile.Parse([]byte("prices: {currency: EUR, rates: [{class: spot, per_gpu_hour: 1.80}]}"))
	if err != nil {
		t.Fatal(err)
	}
	job := func(user, budget string, class work.Class, gpus unit.GPUs, submit, duration time.Duration) trace.Job {
		return trace.Job{
			User: user, Budget: budget, Class: class, Workers: 1, GPUs: gpus * unit.GPU, Submit: submit,
			Duration: duration,
		}
	}
	return logOf(t, &trace.Trace{
		Nodes: []work.Inventory{trace.Node("n1", "A100", 8, 0, 0), trace.Node("n2", "A100", 8, 0, 0)},
		Jobs: []trace.Job{
			job("sam", "speech", work.Spot, 8, 0, 3*time.Hour),
			job("ada", "vision", work.Spot, 4, 30*time.Minute, time.Hour),
			job("sam", "speech", work.Spot, 4, 30*time.Minute, time.Hour),
			job("sam", "speech", work.HP, 8, 40*time.Minute, 10*time.Minute),
		},
	}, replay.Settings{Config: c, Start: time.Date(2025, 12, 31, 22, 30, 0, 0, time.UTC)})
}

func storyOf(t *testing.T, log codec.Commits, id string) string {
	t.Helper()
	subject, err := hindsight.ParseSubject(id)
	if err != nil {
		t.Fatal(err)
	}
	story, err := hindsight.Story(log, subject, func(job work.Spec) bool { return job.User == "ada" })
	if err != nil {
		return err.Error()
	}
	var text strings.Builder
	for _, episode := range story.GetEpisodes() {
		fmt.Fprintf(&text, "\n%s %s",
			episode.GetTime().AsTime().Format("15:04"), strings.Join(episode.GetSentences(), "\n      "))
	}
	return text.String()
}

func TestTheStoryOfAVictim(t *testing.T) {
	const want = `
23:00 Job 2 was submitted by ada to budget vision: spot, 4 GPUs, a guarantee of 1h.
23:00 Attempt 2.1 was placed on n2, after a wait of 0s.
      This decision used config revision 1, quota revision 6 and cost model revision 1.
      For this guarantee and waiting time, the spot quota had a headroom of 0 of the 16 GPUs in pool A100.
23:00 Attempt 2.1 started.
23:10 Attempt 2.1 was given 2m of notice, to make room on n2 for job 4.
      That job is of a higher class.
      It had run for 10m, so its guarantee of 1h was broken. Ebb estimates that it lost 10m of work.
      The estimated cost of evicting it was 4.88 EUR. The cost model counts 0.60 per eviction, plus 1.80 per GPU-hour of lost work and restart time. It assumed a restart time of 40s. For the broken guarantee, it added 1.80 and the waived charge.
      Ebb also evicted attempt 3.1 on n2.
      The next best choice was to evict attempt 1.1 on n1.
      This decision used config revision 1, quota revision 8 and cost model revision 1.
23:12 Attempt 2.1 ended after 12m: evicted for job 4.
23:12 Charge 2.1.1 is waived: it would have been 1.20 EUR, for 600 seconds of 4 GPUs in 2025-12 at 1.80 EUR a GPU-hour.
      It went on the draft invoice of vision for 2025-12.
23:12 Attempt 2.1 is free, because its guarantee was broken; it would have cost 1.20 EUR, for 600 seconds at the price in force when it started.`
	if diff := cmp.Diff(want, storyOf(t, newYearsEve(t), "2.1")); diff != "" {
		t.Error(diff)
	}
}

func TestTheStoryOfAChargeThatIsSplit(t *testing.T) {
	december := invoice.Key{
		Organization: 3, Month: rating.MonthOf(time.Date(2025, 12, 1, 0, 0, 0, 0, time.UTC), time.UTC), Currency: "EUR",
	}
	log := func(yield func(event.Commit, error) bool) {
		for commit, err := range newYearsEve(t) {
			yield(commit, err)
		}
		yield(event.Commit{Time: time.Date(2026, 1, 2, 9, 0, 0, 0, time.UTC), Events: []event.Event{
			event.InvoiceClosed{Invoice: invoice.Invoice{Number: 7, Key: december, Name: "vision"}, Actor: "admin"},
			event.CreditIssued{Credit: invoice.Credit{Corrects: 7}, Draft: invoice.Key{Month: december.Month + 1}},
		}}, nil)
	}
	const want = `
23:00 Job 2 was submitted by ada to budget vision: spot, 4 GPUs, a guarantee of 1h.
23:22 Attempt 2.2 was placed on n2, after a wait of 10m.
      This decision used config revision 1, quota revision 12 and cost model revision 1.
      For this guarantee and waiting time, the spot quota had a headroom of 3 of the 16 GPUs in pool A100.
23:22 Attempt 2.2 started.
00:22 Attempt 2.2 ended after 1h40s: it succeeded.
00:22 Charge 2.2.1 is 4.56 EUR, for 2280 seconds of 4 GPUs in 2025-12 at 1.80 EUR a GPU-hour.
      It went on the draft invoice of vision for 2025-12.
00:22 Charge 2.2.2 is 2.72 EUR, for 1360 seconds of 4 GPUs in 2026-01 at 1.80 EUR a GPU-hour.
      It went on the draft invoice of vision for 2026-01.
00:22 Attempt 2.2 costs 7.28 EUR in all, for 3640 seconds at the price in force when it started.
09:00 The invoice of vision for 2025-12 was closed by admin as number 7, with charge 2.2.1.
09:00 Invoice 7 was corrected by a credit, in the invoice for 2026-01.`
	if diff := cmp.Diff(want, storyOf(t, log, "2.2.1")); diff != "" {
		t.Error(diff)
	}
	for id, want := range map[string]string{
		"9":     "there is no job 9",
		"2.3":   "there is no attempt 2.3: job 2 has had 2",
		"2.2.3": "there is no charge 2.2.3: attempt 2.2 has 2",
	} {
		if got := storyOf(t, log, id); got != want {
			t.Errorf("%s: %s", id, got)
		}
	}
}

func TestTheStateAtATimeIsThatAtItsPosition(t *testing.T) {
	log := newYearsEve(t)
	at := timestamppb.New(time.Date(2025, 12, 31, 23, 15, 0, 0, time.UTC))
	byTime, err := hindsight.State(log, &ebbv1.GetClusterStateRequest{Time: at})
	if err != nil {
		t.Fatal(err)
	}
	byPosition, err := hindsight.State(log, &ebbv1.GetClusterStateRequest{Position: byTime.GetPosition()})
	if err != nil {
		t.Fatal(err)
	}
	for _, state := range []*ebbv1.ClusterState{byTime, byPosition} {
		sketch := func(j *ebbv1.JobSnapshot) string { return fmt.Sprint(j.GetId(), j.GetNodes()) }
		if got := fmt.Sprint(codec.Each(state.GetRunning(), sketch), codec.Each(state.GetQueue(), sketch)); got != "[1[n1] 4[n2]] [2[] 3[]]" {
			t.Errorf("running and queued are %s", got)
		}
	}
}

func TestNoStateIsDatedAfterTheEndOfItsLog(t *testing.T) {
	later := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	state, err := hindsight.State(newYearsEve(t), &ebbv1.GetClusterStateRequest{Time: timestamppb.New(later)})
	if at := state.GetTime().AsTime(); err != nil || at.Year() != 2026 {
		t.Errorf("it is dated %s: %v", at, err)
	}
}
