package rpc

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
)

// ReadEvents implements ebb.v1.EbbService.
func (s *Server) ReadEvents(r *ebbv1.ReadEventsRequest, stream grpc.ServerStreamingServer[ebbv1.LoggedEvent]) error {
	ctx := stream.Context()
	if c := caller(ctx); r.GetUnredacted() && !c.SeesAll() {
		return status.Errorf(codes.PermissionDenied, "%s's token has the role %s, but the whole log needs the role %s", c.Name, roleNames(c.Role), roleNames(auditors...))
	}
	if err := s.sync(ctx); err != nil {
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
	read := s.Log.Read
	if r.GetFollow() {
		if read, err = s.Log.Follow, beginFollowing(stream); err != nil {
			return err
		}
	}
	for entry, err := range read(ctx, span.first.position-1) {
		switch {
		case err != nil:
			return unavailable(err)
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

func send(stream grpc.ServerStreamingServer[ebbv1.LoggedEvent], filter *eventFilter, entry events.Entry, first place) error {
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
	return place{events.Position(position), int(index)}, errPosition == nil && errIndex == nil && position != 0 && position <= head
}

// firstPlace returns that of the first event that a request has yet to be sent.
func firstPlace(r *ebbv1.ReadEventsRequest, head uint64) (place, error) {
	token := r.GetResumeToken()
	if token == "" {
		if r.GetAfterPosition() > head {
			return place{}, invalid("after_position is %d, expected at most %d, the end of the log", r.GetAfterPosition(), head)
		}
		return place{position: events.Position(r.GetAfterPosition() + 1)}, nil
	}
	last, ok := parsePlace(token, head)
	if !ok {
		return place{}, invalid("resume_token is %.40q, expected that of an event of this cluster", token)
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

func (s *Server) spanOf(ctx context.Context, r *ebbv1.ReadEventsRequest) (span, error) {
	start, end := codec.DecodeTime(r.GetStartTime()), never
	if r.GetEndTime() != nil {
		end = r.GetEndTime().AsTime()
	}
	if end.Before(start) {
		return span{}, invalid("end_time is %s, expected a time after start_time", end.Format(time.RFC3339))
	}
	head, _ := s.View.Position()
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
func (s *Server) seek(ctx context.Context, t *timestamppb.Timestamp) (_ events.Position, reached bool, _ error) {
	passed := events.Position(s.View.Before(t.AsTime()))
	for entry, err := range s.Log.Read(ctx, passed) {
		if err != nil || !entry.Time().Before(t.AsTime()) {
			return entry.Position, true, unavailable(err)
		}
		passed = entry.Position
	}
	return passed + 1, false, nil
}
