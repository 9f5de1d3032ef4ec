package rpc

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/apierror"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/transport"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
)

// eventLog serves the events that a caller may see.
type eventLog struct {
	view   *view.Timeline
	access *view.Access
	config *view.Config
	nodes  *view.Nodes
	log    *events.Log
	finder *jobFinder
}

// ReadEvents implements ebb.v1.EbbService.
func (s *eventLog) ReadEvents(r *ebbv1.ReadEventsRequest, stream grpc.ServerStreamingServer[ebbv1.LoggedEvent]) error {
	ctx := stream.Context()
	if r.GetUnredacted() {
		if err := authz.CheckWholeLog(authz.CallerOf(ctx)); err != nil {
			return err
		}
	}
	if err := syncView(ctx, s.view); err != nil {
		return err
	}
	filter, err := s.newEventFilter(ctx, r)
	if err != nil {
		return err
	}
	span, err := s.spanOf(ctx, r)
	if err != nil {
		return err
	}
	read := s.log.Read
	if r.GetFollow() {
		read, err = s.log.Follow, transport.BeginFollowing(stream)
		if err != nil {
			return err
		}
	}
	for entry, err := range read(ctx, span.first.position-1) {
		switch {
		case err != nil:
			return apierror.Unavailable(err)
		case !entry.Time().Before(span.end):
			return nil
		case entry.Time().Before(span.awaited):
			continue
		}
		span.awaited = time.Time{}
		if err := send(stream, filter, entry, span.first); err != nil {
			return err
		}
	}
	return nil
}

func send(
	stream grpc.ServerStreamingServer[ebbv1.LoggedEvent], filter *eventFilter, entry events.Entry, first place,
) error {
	filter.learnOwners(entry)
	for i, encoded := range entry.Commit.GetEvents() {
		if entry.Position == first.position && i < first.index {
			continue
		}
		shown, err := filter.show(stream.Context(), entry, encoded)
		if shown != nil {
			err = stream.Send(logged(entry, i, shown))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func logged(entry events.Entry, index int, shown *ebbv1.Event) *ebbv1.LoggedEvent {
	return &ebbv1.LoggedEvent{
		Position: uint64(entry.Position), Index: uint32(index), ResumeToken: place{entry.Position, index}.token(),
		Time: entry.Commit.GetTime(), Writer: entry.Commit.GetWriter(), Event: shown,
	}
}

// A place is that of one event: its commit's position, and its index among all that commit's events.
type place struct {
	position events.Position
	index    int
}

func (p place) token() string { return fmt.Sprintf("%d.%d", p.position, p.index) }

func parsePlace(token string, head uint64) (_ place, ok bool) {
	before, after, _ := strings.Cut(token, ".")
	position, errPosition := strconv.ParseUint(before, 10, 63)
	index, errIndex := strconv.ParseUint(after, 10, 30)
	return place{events.Position(position), int(index)}, errPosition == nil && errIndex == nil && position != 0 &&
		position <= head
}

// firstPlace returns that of the first event that a request has yet to be sent.
func firstPlace(r *ebbv1.ReadEventsRequest, head uint64) (place, error) {
	token := r.GetResumeToken()
	if token == "" {
		if r.GetAfterPosition() > head {
			return place{}, apierror.Invalid("after_position is %d, expected at most %d, the end of the log",
				r.GetAfterPosition(), head)
		}
		return place{position: events.Position(r.GetAfterPosition() + 1)}, nil
	}
	last, ok := parsePlace(token, head)
	if !ok {
		return place{}, apierror.Invalid("resume_token is %.40q, expected that of an event of this cluster", token)
	}
	return place{last.position, last.index + 1}, nil
}

// never ends a span that was given no end.
var never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// A span is the stretch of the log that a request asks for.
type span struct {
	first place
	// awaited is a start time that the log has yet to reach, or the zero time.
	awaited time.Time
	end     time.Time
}

func (s *eventLog) spanOf(ctx context.Context, r *ebbv1.ReadEventsRequest) (span, error) {
	start, end := codec.DecodeTime(r.GetStartTime()), never
	if r.GetEndTime() != nil {
		end = r.GetEndTime().AsTime()
	}
	if end.Before(start) {
		return span{}, apierror.Invalid("end_time is %s, expected a time after start_time", end.Format(time.RFC3339))
	}
	head, _ := s.view.Position()
	first, err := firstPlace(r, head)
	if err != nil || r.GetStartTime() == nil {
		return span{first: first, end: end}, err
	}
	position, reached, err := s.seek(ctx, r.GetStartTime())
	if position > first.position {
		first = place{position: position}
	}
	if reached {
		start = time.Time{}
	}
	return span{first: first, awaited: start, end: end}, err
}

// seek returns the position of the first commit that is at or after a time, or else the one after
// the end of the log.
func (s *eventLog) seek(ctx context.Context, t *timestamppb.Timestamp) (_ events.Position, reached bool, _ error) {
	passed := events.Position(s.view.Before(t.AsTime()))
	for entry, err := range s.log.Read(ctx, passed) {
		if err != nil || !entry.Time().Before(t.AsTime()) {
			return entry.Position, true, apierror.Unavailable(err)
		}
		passed = entry.Position
	}
	return passed + 1, false, nil
}
