package show

import (
	"fmt"
	"io"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// DemandImport writes what was imported for each pool, beside the GPUs that it has.
func DemandImport(w io.Writer, imported *ebbv1.DemandImport, capacity map[work.Pool]float64, dryRun bool) error {
	const minute = "2006-01-02 15:04"
	rows := [][]string{{"POOL", "FROM (UTC)", "TO", "PEAK", "CAPACITY", "DAYS", "NEW OR CHANGED"}}
	var warning string
	for _, p := range imported.GetPools() {
		changed, gpus := fmt.Sprint(p.GetDaysChanged()), capacity[work.Pool(p.GetPool())]
		if dryRun {
			changed = "none: a dry run"
		}
		if p.GetPeakGpus() > gpus {
			warning = "\nThe imported peak is above a pool's capacity. Unless more nodes join, " +
				"the forecast will keep too many GPUs\nback from spot jobs. To remove the import, " +
				"run ebb import demand --undo.\n"
		}
		rows = append(rows, []string{
			p.GetPool(), p.GetStartTime().AsTime().Format(minute), p.GetEndTime().AsTime().Format(minute),
			number(p.GetPeakGpus()), number(gpus), fmt.Sprint(p.GetDays()), changed,
		})
	}
	if err := Table(w, rows); err != nil {
		return err
	}
	_, err := io.WriteString(w, warning)
	return err
}

// DemandUndone writes how much imported demand was taken back.
func DemandUndone(w io.Writer, undone *ebbv1.DemandImport) error {
	rows := [][]string{{"POOL", "DAYS TAKEN BACK"}}
	for _, p := range undone.GetPools() {
		rows = append(rows, []string{p.GetPool(), fmt.Sprint(p.GetDaysChanged())})
	}
	return Table(w, rows)
}
