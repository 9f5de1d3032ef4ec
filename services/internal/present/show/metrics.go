package show

import (
	"fmt"
	"io"
	"strconv"

	"google.golang.org/protobuf/types/known/durationpb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

const noData = "-"

// Metrics writes a column for each pool, after their total if there are several.
func Metrics(w io.Writer, m *ebbv1.Metrics) error {
	var rows [][]string
	addColumn := func(heading string, f *ebbv1.SchedulingFigures) {
		for i, cell := range figureCells(heading, f) {
			if i == len(rows) {
				rows = append(rows, []string{cell.name})
			}
			rows[i] = append(rows[i], cell.value)
		}
	}
	if len(m.GetPools()) != 1 {
		addColumn("all", m.GetTotal())
	}
	for _, p := range m.GetPools() {
		addColumn(work.Pool(p.GetPool()).String(), p.GetFigures())
	}
	if err := Table(w, rows); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, "\nFrom %s to %s. For a job that has not started, its wait so far is counted.\n",
		clock(m.GetStartTime()), clock(m.GetEndTime()))
	return err
}

type figureCell struct{ name, value string }

func figureCells(heading string, f *ebbv1.SchedulingFigures) []figureCell {
	return []figureCell{
		{"Pool", heading},
		{"Idle GPU-hours", hundredths(f.GetIdleGpuHours())},
		{"Fragmentation", orNoData(f.Fragmentation, percent)},
		{"Stranded GPU-hours", hundredths(f.GetStrandedGpuHours())},
		{"  with only spot jobs waiting", hundredths(f.GetStrandedForSpotGpuHours())},
		{"Jobs waiting despite free GPUs", fmt.Sprint(f.GetWaitingDespiteFreeGpus())},
		{"  on average", orNoData(f.WaitingDespiteFreeGpusMean, hundredths)},
		{"Waits for a first start", fmt.Sprint(f.GetFirstWaits())},
		{"  still going on", fmt.Sprint(f.GetJobsNotStarted())},
		{"  mean", waited(f.GetFirstWaitMean())},
		{"  p95", waited(f.GetFirstWaitP95())},
		{"Slowdown, mean", orNoData(f.SlowdownMean, hundredths)},
		{"Attempts", fmt.Sprint(f.GetAttempts())},
		{"  evicted", fmt.Sprint(f.GetEvictions())},
		{"Preemption rate", orNoData(f.PreemptionRate, percent)},
	}
}

func hundredths(x float64) string { return strconv.FormatFloat(x, 'f', 2, 64) }

func orNoData(x *float64, format func(float64) string) string {
	if x == nil {
		return noData
	}
	return format(*x)
}

func waited(d *durationpb.Duration) string {
	if d == nil {
		return noData
	}
	return roughly(d.AsDuration())
}
