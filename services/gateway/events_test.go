package gateway

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authn"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/nodesession/gpuload"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/transport"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/forecast"
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/input/clusterfile"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/clock"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/natstest"
)

const vision, robots, speech work.BudgetID = 1, 2, 3

var noon = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)

// A stage is a gateway over REST on a log that the test writes. Each user's token is their name.
type stage struct {
	t       *testing.T
	url     string
	writer  *events.Writer
	api     *transport.API
	gpuLoad *gpuload.Readings
}

func newStage(t *testing.T) *stage {
	_, log := natstest.Start(t)
	g, model := &Gateway{Log: log, Logger: natstest.Logger(t)}, view.New(log, 100)
	data := backend{log: log, gpuLoad: &gpuload.Readings{}}
	api, _ := g.newAPI(model, data, nil)
	ctx, stop := context.WithCancel(t.Context())
	var folding sync.WaitGroup
	folding.Go(func() {
		if err := model.Run(ctx, clock.System, natstest.Logger(t)); err != nil {
			panic(err)
		}
	})
	web := httptest.NewServer(must(api.Handler(ctx)))
	t.Cleanup(func() { stop(); folding.Wait(); web.Close() })

	s := &stage{t, web.URL, must(log.Lead(ctx, "test", noon, events.Mark{})), api, data.gpuLoad}
	c := must(clusterfile.Parse([]byte(
		"budgets: [{name: vision, managers: [mia], children: [{name: robots, managers: [ada]}]}, {name: speech, members: [sam]}]")))
	c.Budgets = c.Budgets.Identify(nil, 0)
	s.commit(0, event.ConfigApplied{Revision: 1, Config: c})
	for user, role := range map[string]event.Role{
		"admin": event.RoleAdmin, "mia": event.RoleManager, "ada": event.RoleManager, "sam": event.RoleMember,
	} {
		s.commit(0, event.TokenGranted{Hash: authn.Token(user).Hash(), Subject: user, Role: role})
	}
	return s
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s *stage) commit(minute int, decided ...event.Event) {
	if err := s.writer.Append(s.t.Context(), noon.Add(time.Duration(minute)*time.Minute), events.Mark{},
		codec.Each(decided, codec.EncodeEvent)); err != nil {
		s.t.Fatal(err)
	}
}

// open returns once the headers have come, with a function that reads the rest.
func (s *stage) open(user, query string) func() []*ebbv1.LoggedEvent {
	request := must(http.NewRequestWithContext(s.t.Context(), http.MethodGet, s.url+"/v1/events?"+query, nil))
	request.Header.Set("Authorization", "Bearer "+user)
	response := must(http.DefaultClient.Do(request)) //nolint:bodyclose // the reader does
	return func() (all []*ebbv1.LoggedEvent) {
		defer response.Body.Close()
		for lines := bufio.NewScanner(response.Body); lines.Scan(); {
			var line struct{ Result json.RawMessage }
			all = append(all, &ebbv1.LoggedEvent{})
			if json.Unmarshal(lines.Bytes(), &line) != nil || protojson.Unmarshal(line.Result, all[len(all)-1]) != nil {
				s.t.Fatalf("%s: %s", query, lines.Text())
			}
		}
		return all
	}
}

func (s *stage) read(user, query string) []*ebbv1.LoggedEvent { return s.open(user, query)() }

func tokens(all []*ebbv1.LoggedEvent) []string {
	return codec.Each(all, (*ebbv1.LoggedEvent).GetResumeToken)
}

func submitted(id work.JobID, budget work.BudgetID) event.Event {
	return event.JobSubmitted{Job: id, Spec: work.Spec{Shape: work.Shape{Budget: budget, Class: work.Spot, Workers: 1}}}
}

func timeOfDay(minute int) string {
	return noon.Add(time.Duration(minute) * time.Minute).Format(time.RFC3339)
}

func TestAStreamThatIsCutAnywhereGivesEachEventOnce(t *testing.T) {
	s := newStage(t)
	s.commit(1, submitted(1, robots), submitted(2, speech), submitted(3, vision), submitted(4, robots))
	s.commit(2, event.JobCancelRequested{Job: 2}, event.JobCancelRequested{Job: 4}, event.JobCancelRequested{Job: 1})
	for _, c := range []struct {
		user, query string
		events      int
	}{
		{"admin", "", 12},
		{"ada", "", 5},
		{"admin", "budget=vision", 5},
		{"admin", "budget=vision/robots&types=job_submitted", 2},
		{"mia", "start_time=" + timeOfDay(2), 2},
	} {
		all := tokens(s.read(c.user, c.query))
		if len(all) != c.events {
			t.Errorf("%s with %q gets %v, want %d events", c.user, c.query, all, c.events)
		}
		for i, token := range all {
			if rest := tokens(s.read(c.user, c.query+"&resume_token="+token)); !slices.Equal(rest, all[i+1:]) {
				t.Errorf("%s with %q gets %v after %s, want %v", c.user, c.query, rest, token, all[i+1:])
			}
		}
	}
}

func TestPeriodsThatMeetShareOutTheLogThoughItsTimesAreOutOfOrder(t *testing.T) {
	s := newStage(t)
	for i := range 200 {
		s.commit(1+i-i%3*4, submitted(work.JobID(i+1), speech))
	}
	all := tokens(s.read("admin", ""))
	for _, minute := range []int{0, 1, 59, 62, 130, 199, 500} {
		before := s.read("admin", "end_time="+timeOfDay(minute))
		after := s.read("admin", "start_time="+timeOfDay(minute))
		if got := tokens(slices.Concat(before, after)); !slices.Equal(got, all) {
			t.Errorf("at minute %d there are %d events before and %d after, of %d",
				minute, len(before), len(after), len(all))
		}
	}
}

func TestAFollowedStreamAnswersBeforeItHasAnEvent(t *testing.T) {
	s := newStage(t)
	rest := s.open("sam", "follow=true&start_time="+timeOfDay(5)+"&end_time="+timeOfDay(9))
	for i, minute := range []int{4, 5, 4, 9} {
		s.commit(minute, submitted(work.JobID(i+1), speech))
	}
	if got := codec.Each(rest(), func(e *ebbv1.LoggedEvent) uint64 {
		return e.GetEvent().GetJobSubmitted().GetJob()
	}); !slices.Equal(got, []uint64{2, 3}) {
		t.Errorf("it has the jobs %v", got)
	}
}

func TestEachSeesOnlyTheirOwnOrganization(t *testing.T) {
	const month rating.Month = 2026*12 + 1
	s := newStage(t)
	for _, organization := range []work.BudgetID{vision, speech} { // only a draft can be closed
		s.commit(0, event.ChargePosted{
			Posting: rating.Posting{Terms: work.Terms{Organization: organization}}, InvoiceMonth: month,
		})
	}
	s.commit(1,
		event.DemandSampled{
			Pool: "A100", Organizations: []event.OrganizationDemand{{Organization: vision}, {Organization: speech}},
		},
		event.ForecastPublished{
			Forecast: forecast.Forecast{
				Pool: "A100", Organizations: []forecast.OfOrganization{{Organization: vision}, {Organization: speech}},
			},
		},
		event.InvoiceClosed{Invoice: invoice.Invoice{Number: 1, Key: invoice.Key{Organization: vision, Month: month}}},
		event.InvoiceClosed{Invoice: invoice.Invoice{Number: 2, Key: invoice.Key{Organization: speech, Month: month}}},
		event.CreditIssued{
			Credit: invoice.Credit{Corrects: 1}, Draft: invoice.Key{Organization: vision, Month: month + 1},
		})
	for asker, want := range map[string]string{
		"admin ":              "demand[1 3] forecast[1 3] invoice_closed invoice_closed credit_issued",
		"admin budget=speech": "invoice_closed",
		"mia ":                "demand[1] forecast[1] invoice_closed credit_issued",
		"ada ":                "demand[1] forecast[1]",
		"sam ":                "demand[3] forecast[3]",
	} {
		user, query, _ := strings.Cut(asker, " ")
		got := codec.Each(s.read(user, query+"&start_time="+timeOfDay(1)), func(logged *ebbv1.LoggedEvent) string {
			switch e := logged.GetEvent(); {
			case e.GetDemandSampled() != nil:
				return fmt.Sprint("demand",
					codec.Each(e.GetDemandSampled().GetOrganizations(), (*ebbv1.OrganizationDemand).GetOrganization))
			case e.GetForecastPublished() != nil:
				return fmt.Sprint("forecast",
					codec.Each(e.GetForecastPublished().GetOrganizations(),
						(*ebbv1.OrganizationForecast).GetOrganization))
			}
			return string(codec.EventType(logged.GetEvent()))
		})
		if strings.Join(got, " ") != want {
			t.Errorf("%s gets %v, want %s", asker, got, want)
		}
	}
}

func TestAnAttemptThatIsRatedAfterItsJobHasMovedStaysWithItsBudget(t *testing.T) {
	s := newStage(t)
	attempt := work.AttemptID{Job: 1, Number: 1}
	s.commit(1, submitted(1, robots))
	s.commit(2, event.NodeJoined{Inventory: work.Inventory{Node: "n1"}},
		event.AttemptPlaced{Attempt: attempt, Slots: []work.Slot{{Node: "n1"}}},
		event.AttemptEnded{Run: work.Run{Attempt: attempt}}, event.JobRequeued{Job: 1})
	s.commit(3, event.JobUpdated{
		Job: 1, Spec: work.Spec{Shape: work.Shape{Budget: speech, Class: work.Spot, Workers: 1}},
	})
	s.commit(4, event.AttemptRated{Charge: rating.Charge{Attempt: attempt}})
	for _, start := range []int{1, 4} {
		query := "types=attempt_rated&start_time=" + timeOfDay(start)
		if earlier, later := len(s.read("ada", query)), len(s.read("sam", query)); earlier != 1 || later != 0 {
			t.Errorf("from minute %d, the earlier team gets %d events and the later team %d", start, earlier, later)
		}
	}
}
