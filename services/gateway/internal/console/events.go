package console

import (
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

// A topic is the types of event that begin in one of some ways, or all the others.
type topic struct {
	name     string
	prefixes string
	others   bool
}

// routine is what the services publish every few minutes, whatever happens.
const routine = "demand_ forecast_ quota_ cost_ run_times_"

var topics = []topic{
	{
		"activity",
		routine + " deliveries_recorded attempt_checkpointed attempt_began_work attempt_rated attempt_started hold_" +
			" job_requeued workers_exited account_confirmed notification", true,
	},
	{"evictions", "attempt_evicted", false},
	{"nodes", "node_ gpu_", false},
	{"money", "charge_ invoice_ credit_ spending_", false},
	{"admin", "config_ token_ account_ destination_", false},
	{"forecasts", routine, false},
	{"all", "", true},
}

func (t topic) types() (names []string) {
	kinds := new(ebbv1.Event).ProtoReflect().Descriptor().Fields()
	for i := range kinds.Len() {
		name := string(kinds.Get(i).Name())
		if slices.ContainsFunc(strings.Fields(t.prefixes), func(prefix string) bool {
			return strings.HasPrefix(name, prefix)
		}) != t.others {
			names = append(names, name)
		}
	}
	return names
}

type eventsPage struct {
	Topics   []choice
	Events   []eventRow
	Reach    string // how long ago the oldest was
	NextPage string
	Problem  *problem // with the filters
}

type eventRow struct {
	*ebbv1.LoggedEvent
	Type, Summary string
	Job           work.JobID // 0 for none
	Notable       bool
}

func (v *visit) events() (page, error) {
	chosen, links, err := choose(v, "topic", topics, func(t topic) string { return t.name })
	if err != nil {
		return page{}, err
	}
	request := &ebbv1.ListEventsRequest{
		PageSize: listLength, PageToken: v.Given("page"), Types: chosen.types(), JobId: v.Given("job"),
		Budget: v.Given("budget"), Node: v.Given("node"),
	}
	if text := v.Given("until"); text != "" {
		day, err := time.Parse(time.DateOnly, text)
		if err != nil {
			return page{}, status.Errorf(codes.InvalidArgument, "until is %.40q, expected a date such as 2026-01-31",
				text)
		}
		request.EndTime = timestamppb.New(day.AddDate(0, 0, 1))
	}
	listed, err := v.API.ListEvents(v.ctx, request)
	if err != nil && !isMistyped(err) {
		return page{}, err
	}
	p := eventsPage{Topics: links, Problem: problemOf(err)}
	if token := listed.GetNextPageToken(); token != "" {
		p.NextPage = v.With("page", token)
	}
	for _, logged := range listed.GetEvents() {
		e, err := codec.DecodeEvent(logged.GetEvent())
		if err != nil {
			return page{}, err
		}
		p.Events = append(p.Events, eventRow{
			LoggedEvent: logged, Type: strings.ReplaceAll(string(codec.EventType(logged.GetEvent())), "_", " "),
			Summary: show.Summary(e, time.UTC), Job: event.JobOf(e), Notable: notable(e),
		})
	}
	if n := len(p.Events); n > 0 {
		p.Reach = strings.Replace(age(p.Events[n-1].GetTime(), v.Now), "<1m", "minute", 1)
	}
	return page{template: "events", Title: "Events", Still: request.GetPageToken() != "", Data: p}, nil
}

func notable(e event.Event) bool {
	switch e.(type) {
	case event.AttemptEvicted, event.NodeLost, event.GPUFaulted, event.PreemptionBackedOff:
		return true
	}
	return false
}
