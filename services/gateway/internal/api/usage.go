package api

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/warehouse"
	"github.com/ebb-scheduler/ebb/services/internal/work"
)

// The ledger counts nanoseconds in 64 bits, which reach from the one to the other.
var (
	dawn = time.Unix(0, 0)
	dusk = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)
)

func within(t *timestamppb.Timestamp, otherwise time.Time) time.Time {
	switch {
	case t == nil:
		return otherwise
	case t.AsTime().Before(dawn):
		return dawn
	case t.AsTime().After(dusk):
		return dusk
	}
	return t.AsTime()
}

// GetUsage implements ebb.v1.EbbService.
func (s *Server) GetUsage(ctx context.Context, r *ebbv1.GetUsageRequest) (*ebbv1.Usage, error) {
	usage := &ebbv1.Usage{GroupBy: r.GetGroupBy()}
	if len(usage.GetGroupBy()) == 0 {
		usage.GroupBy = []ebbv1.Dimension{ebbv1.Dimension_DIMENSION_BUDGET, ebbv1.Dimension_DIMENSION_CLASS}
	}
	for _, d := range usage.GetGroupBy() {
		if d == ebbv1.Dimension_DIMENSION_UNSPECIFIED || ebbv1.Dimension_name[int32(d)] == "" {
			return nil, invalid("group_by has %s, expected DIMENSION_BUDGET, DIMENSION_USER, DIMENSION_POOL or DIMENSION_CLASS", d)
		}
	}
	q := warehouse.UsageQuery{
		From:     within(r.GetStartTime(), dawn),
		To:       within(r.GetEndTime(), dusk),
		ByBudget: slices.Contains(usage.GetGroupBy(), ebbv1.Dimension_DIMENSION_BUDGET),
		ByUser:   slices.Contains(usage.GetGroupBy(), ebbv1.Dimension_DIMENSION_USER),
		ByPool:   slices.Contains(usage.GetGroupBy(), ebbv1.Dimension_DIMENSION_POOL),
		ByClass:  slices.Contains(usage.GetGroupBy(), ebbv1.Dimension_DIMENSION_CLASS),
	}
	if q.To.Before(q.From) {
		return nil, invalid("end_time is %s, expected a time after start_time", q.To.Format(time.RFC3339))
	}
	if err := s.sync(ctx); err != nil {
		return nil, err
	}
	if c := caller(ctx); !c.SeesAll() {
		q.Only = &warehouse.Scope{User: c.Name, Budgets: s.View.BudgetsSeenBy(c)}
	}
	position, _ := s.View.Position()
	rows, err := s.Ledger.Usage(ctx, position, q)
	if err != nil {
		return nil, unavailable(err)
	}
	if len(rows) > warehouse.MaxUsageRows {
		return nil, invalid("group_by gives more than %d rows, expected fewer dimensions or a shorter period", warehouse.MaxUsageRows)
	}
	for _, row := range rows {
		class, _ := work.ParseClass(row.Class) // none if it was not asked for
		usage.Rows = append(usage.Rows, &ebbv1.UsageRow{
			Budget:        s.View.BudgetPath(work.BudgetID(row.Budget)),
			User:          row.User,
			Pool:          row.Pool,
			Class:         ebbv1.Class(class),
			Attempts:      uint32(row.Attempts),
			Evictions:     uint32(row.Evictions),
			GpuHours:      row.GPUHours,
			ChargeMicros:  row.Charge,
			ForgoneMicros: row.Forgone,
			Currency:      row.Currency,
			SamplePrice:   row.Sample,
		})
	}
	return usage, nil
}
