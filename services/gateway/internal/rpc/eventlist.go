package rpc

import (
	"context"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/apierror"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// searchTime is how long one page may spend on going back through the log.
const searchTime = time.Second

// ListEvents implements ebb.v1.EbbService. A page token is the place of the last event that was looked at.
func (s *eventLog) ListEvents(ctx context.Context, r *ebbv1.ListEventsRequest) (*ebbv1.ListEventsResponse, error) {
	size, _, err := page(r.GetPageSize(), "")
	if err != nil {
		return nil, err
	}
	if err := syncView(ctx, s.view); err != nil {
		return nil, err
	}
	filter, err := s.newEventFilter(ctx, &ebbv1.ReadEventsRequest{
		JobId: r.GetJobId(), Budget: r.GetBudget(), Node: r.GetNode(), Types: r.GetTypes(),
	})
	if err != nil {
		return nil, err
	}
	end, err := s.endOfPage(ctx, r)
	if err != nil {
		return nil, err
	}
	return s.listBefore(ctx, end, filter, size)
}

// endOfPage returns the first place that is too late for a page.
func (s *eventLog) endOfPage(ctx context.Context, r *ebbv1.ListEventsRequest) (place, error) {
	head, _ := s.view.Position()
	switch token := r.GetPageToken(); {
	case token != "":
		if end, ok := parsePlace(token, head); ok {
			return end, nil
		}
		return place{}, apierror.Invalid("page_token is %.40q, expected the next_page_token of an earlier page", token)
	case r.GetEndTime() != nil:
		position, _, err := s.seek(ctx, r.GetEndTime())
		return place{position: position}, err
	}
	return place{position: events.Position(head + 1)}, nil
}

func (s *eventLog) listBefore(
	ctx context.Context, end place, filter *eventFilter, size int,
) (*ebbv1.ListEventsResponse, error) {
	response, began, position := &ebbv1.ListEventsResponse{}, time.Now(), end.position
	if end.index == 0 {
		position--
	}
	for ; position > 0; position-- {
		entry, err := s.log.Get(ctx, position)
		if err != nil {
			return nil, apierror.Unavailable(err)
		}
		all := entry.Commit.GetEvents()
		if position == end.position {
			all = all[:min(len(all), end.index)]
		}
		for i, encoded := range slices.Backward(all) {
			shown, err := filter.show(ctx, entry, encoded)
			if err != nil {
				return nil, err
			}
			if shown != nil {
				response.Events = append(response.Events, logged(entry, i, shown))
			}
			if filter.job != 0 && work.JobID(encoded.GetJobSubmitted().GetJob()) == filter.job {
				return response, nil
			}
			if len(response.GetEvents()) == size || time.Since(began) > searchTime {
				response.NextPageToken = place{position, i}.token()
				return response, nil
			}
		}
	}
	return response, nil
}
