package rpc

import (
	"cmp"
	"slices"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery/warehouse"
)

// sortUsage orders rows by each dimension in turn. Budgets go by their paths, which the ledger lacks.
func (s *usage) sortUsage(rows []warehouse.UsageRow, by []warehouse.Dimension) {
	slices.SortStableFunc(rows, func(a, b warehouse.UsageRow) int {
		for _, dimension := range by {
			if order := s.compareUsage(&a, &b, dimension); order != 0 {
				return order
			}
		}
		return 0
	})
}

func (s *usage) compareUsage(a, b *warehouse.UsageRow, by warehouse.Dimension) int {
	switch by {
	case warehouse.ByOrganization:
		return cmp.Compare(s.view.BudgetPath(a.Organization), s.view.BudgetPath(b.Organization))
	case warehouse.ByBudget:
		return cmp.Compare(s.view.BudgetPath(a.Budget), s.view.BudgetPath(b.Budget))
	case warehouse.ByUser:
		return cmp.Compare(a.User, b.User)
	case warehouse.ByPool:
		return cmp.Compare(a.Pool, b.Pool)
	case warehouse.ByClass:
		return cmp.Compare(a.Class, b.Class)
	case warehouse.ByDay:
		return cmp.Compare(a.Day, b.Day)
	case warehouse.ByMonth:
		return cmp.Compare(a.Month, b.Month)
	case warehouse.ByAttempt:
		return cmp.Or(cmp.Compare(a.Attempt.Job, b.Attempt.Job), cmp.Compare(a.Attempt.Number, b.Attempt.Number))
	case warehouse.ByGuarantee:
		return cmp.Compare(a.Guarantee, b.Guarantee)
	case warehouse.ByPrice:
		return cmp.Compare(a.PerGPUHour, b.PerGPUHour)
	default:
		return cmp.Compare(a.Waiver, b.Waiver)
	}
}

func (s *usage) usageRow(r warehouse.UsageRow, by []warehouse.Dimension) *ebbv1.UsageRow {
	const milliSecondsPerHour = 3_600_000
	row := &ebbv1.UsageRow{
		Month:            r.Month.String(),
		Organization:     s.view.BudgetPath(r.Organization),
		OrganizationId:   uint32(r.Organization),
		Budget:           s.view.BudgetPath(r.Budget),
		BudgetId:         uint32(r.Budget),
		User:             r.User,
		Pool:             string(r.Pool),
		Class:            ebbv1.Class(r.Class),
		Guarantee:        codec.EncodeDuration(r.Guarantee),
		PerGpuHourMicros: int64(r.PerGPUHour),
		Waiver:           ebbv1.Waiver(r.Waiver),
		Attempts:         uint32(r.Attempts),
		Evictions:        uint32(r.Evictions),
		SelfEvictions:    uint32(r.SelfEvictions),
		WaivedAttempts:   uint32(r.Waived),
		GpuHours:         float64(r.GPUMilliSeconds) / milliSecondsPerHour,
		GpuMilliSeconds:  r.GPUMilliSeconds,
		ChargeMicros:     int64(r.Amount),
		ForgoneMicros:    int64(r.Forgone),
		Currency:         r.Currency,
		SamplePrice:      r.Sample,
	}
	if slices.Contains(by, warehouse.ByDay) {
		row.Day = r.Day.String()
	}
	if slices.Contains(by, warehouse.ByAttempt) {
		row.Attempt = r.Attempt.String()
	}
	return row
}
