package rpc

import (
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/apierror"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery/warehouse"
)

// UsageLedger adds up usage.
type UsageLedger interface {
	Usage(ctx context.Context, asOf uint64, q warehouse.UsageQuery) ([]warehouse.UsageRow, error)
}

// usage reports the GPU time and money that have been spent.
type usage struct {
	view   *view.Config
	access *view.Access
	ledger UsageLedger
}

// GetUsage implements ebb.v1.EbbService.
func (s *usage) GetUsage(ctx context.Context, r *ebbv1.GetUsageRequest) (*ebbv1.Usage, error) {
	if err := syncView(ctx, s.view); err != nil {
		return nil, err
	}
	q, err := s.usageQuery(ctx, r)
	if err != nil {
		return nil, err
	}
	position, _ := s.view.Position()
	rows, err := s.ledger.Usage(ctx, position, q)
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		return nil, apierror.Invalid("%v", refused)
	} else if err != nil {
		return nil, apierror.Unavailable(err)
	}
	if q.Month != 0 {
		q.From, q.To = q.Month.Start(q.Zone), q.Month.End(q.Zone)
	}
	s.sortUsage(rows, q.By)
	inForce, _ := s.view.Config()
	return &ebbv1.Usage{
		Issuer:    inForce.Invoices.Issuer,
		GroupBy:   codec.Each(q.By, func(d warehouse.Dimension) ebbv1.Dimension { return ebbv1.Dimension(d) }),
		Rows:      codec.Each(rows, func(row warehouse.UsageRow) *ebbv1.UsageRow { return s.usageRow(row, q.By) }),
		TimeZone:  q.Zone.String(),
		StartTime: codec.EncodeTime(q.From),
		EndTime:   codec.EncodeTime(q.To),
		Budget:    r.GetBudget(),
	}, nil
}

func (s *usage) usageQuery(ctx context.Context, r *ebbv1.GetUsageRequest) (q warehouse.UsageQuery, err error) {
	inForce, _ := s.view.Config()
	q.Zone = inForce.Calendar.Location()
	if q.By, err = dimensions(r.GetGroupBy()); err != nil {
		return q, err
	}
	if q.From, err = moment("start", r.GetStartTime(), r.GetStartDate(), q.Zone); err != nil {
		return q, err
	}
	if q.To, err = moment("end", r.GetEndTime(), r.GetEndDate(), q.Zone); err != nil {
		return q, err
	}
	if q.Month, err = parseMonth(r.GetMonth()); err != nil {
		return q, err
	}
	switch {
	case q.Month != 0 && (!q.From.IsZero() || !q.To.IsZero()):
		return q, apierror.Invalid("a month is given with a start or an end, expected one or the other")
	case !q.To.IsZero() && q.To.Before(q.From):
		return q, apierror.Invalid("the period ends at %s, expected a time after its start",
			q.To.In(q.Zone).Format(time.RFC3339))
	}
	if r.GetBudget() != "" {
		q.Budgets = s.view.BudgetsUnder(r.GetBudget())
		if q.Budgets == nil {
			return q, status.Errorf(codes.NotFound, "there is no budget %.140q", r.GetBudget())
		}
	}
	if c := authz.CallerOf(ctx); !c.SeesAllUsage() {
		q.Only = &warehouse.Scope{User: c.Name, Budgets: s.access.BudgetsSeenBy(c)}
	}
	return q, nil
}

func dimensions(asked []ebbv1.Dimension) (by []warehouse.Dimension, _ error) {
	if len(asked) == 0 {
		return []warehouse.Dimension{warehouse.ByBudget, warehouse.ByClass}, nil
	}
	for _, d := range asked {
		if d == ebbv1.Dimension_DIMENSION_UNSPECIFIED || ebbv1.Dimension_name[int32(d)] == "" {
			return nil, apierror.Invalid(
				"group_by has %s, expected a dimension such as DIMENSION_BUDGET or DIMENSION_DAY", d)
		}
		if !slices.Contains(by, warehouse.Dimension(d)) {
			by = append(by, warehouse.Dimension(d))
		}
	}
	return by, nil
}

// moment reads one end of a period, which is a time, a date or neither.
func moment(end string, t *timestamppb.Timestamp, date string, zone *time.Location) (time.Time, error) {
	if date == "" {
		if t != nil && !t.IsValid() {
			return time.Time{}, apierror.Invalid(
				"%s_time is out of range, expected a time such as 2026-01-31T22:00:00Z", end)
		}
		return codec.DecodeTime(t), nil
	}
	day, err := rating.ParseDay(date)
	switch {
	case err != nil:
		return time.Time{}, apierror.Invalid("%s_date is %.40q, %v", end, date, err)
	case t != nil:
		return time.Time{}, apierror.Invalid("%s_date is given with %[1]s_time, expected one or the other", end)
	}
	return day.Start(zone), nil
}

// parseMonth returns 0 for one that was left out.
func parseMonth(text string) (rating.Month, error) {
	month, err := rating.ParseMonth(text)
	if err != nil && text != "" {
		return 0, apierror.Invalid("month is %.40q, %v", text, err)
	}
	return month, nil
}
