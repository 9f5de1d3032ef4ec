package show

import (
	"encoding/csv"
	"fmt"
	"io"
	"strconv"
	"strings"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/money"
	"github.com/ebb-scheduler/ebb/services/internal/wire"
)

// Usage writes a usage report as a table.
func Usage(w io.Writer, usage *ebbv1.Usage) error {
	header := wire.Each(usage.GetGroupBy(), func(d ebbv1.Dimension) string { return strings.ToUpper(Word(d)) })
	rows := [][]string{append(header, "ATTEMPTS", "EVICTIONS", "GPU-HOURS", "CHARGED", "WAIVED")}
	for _, r := range usage.GetRows() {
		charged, waived := "not yet rated", ""
		if r.GetCurrency() != "" {
			charged = amount(r.GetChargeMicros(), r.GetCurrency(), r.GetSamplePrice())
			waived = amount(r.GetForgoneMicros(), r.GetCurrency(), r.GetSamplePrice())
		}
		rows = append(rows, append(keys(usage, r), fmt.Sprint(r.GetAttempts()), fmt.Sprint(r.GetEvictions()),
			strconv.FormatFloat(r.GetGpuHours(), 'f', 3, 64), charged, waived))
	}
	return Table(w, rows)
}

// UsageCSV writes a usage report for a spreadsheet.
func UsageCSV(w io.Writer, usage *ebbv1.Usage) error {
	header := wire.Each(usage.GetGroupBy(), func(d ebbv1.Dimension) string { return Word(d) })
	rows := [][]string{append(header, "attempts", "evictions", "gpu_hours", "charged", "waived", "currency", "sample_price")}
	for _, r := range usage.GetRows() {
		rows = append(rows, append(wire.Each(keys(usage, r), inert), fmt.Sprint(r.GetAttempts()), fmt.Sprint(r.GetEvictions()),
			strconv.FormatFloat(r.GetGpuHours(), 'f', 6, 64),
			money.Micros(r.GetChargeMicros()).String(), money.Micros(r.GetForgoneMicros()).String(), r.GetCurrency(), strconv.FormatBool(r.GetSamplePrice())))
	}
	return csv.NewWriter(w).WriteAll(rows)
}

func keys(usage *ebbv1.Usage, r *ebbv1.UsageRow) []string {
	values := map[ebbv1.Dimension]string{
		ebbv1.Dimension_DIMENSION_BUDGET: r.GetBudget(),
		ebbv1.Dimension_DIMENSION_USER:   r.GetUser(),
		ebbv1.Dimension_DIMENSION_POOL:   r.GetPool(),
		ebbv1.Dimension_DIMENSION_CLASS:  Word(r.GetClass()),
	}
	return wire.Each(usage.GetGroupBy(), func(d ebbv1.Dimension) string { return values[d] })
}

// inert keeps a spreadsheet from taking a name for a formula.
func inert(cell string) string {
	if strings.IndexAny(cell, "=+-@\t\r") == 0 {
		return "'" + cell
	}
	return cell
}
