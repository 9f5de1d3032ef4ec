package trace

import (
	"encoding/csv"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// WriteNodes writes a nodes file that reads back as the trace's nodes.
func (t *Trace) WriteNodes(w io.Writer) error {
	return writeTable(w,
		slices.Concat(nodeColumns, []string{"memory_gib", "labels", "rack", "domain", "nvlink_island"}), t.Nodes, func(n work.Inventory) []string {
			var memory, island string
			if len(n.Islands) > 0 {
				island = n.Islands.Largest().String()
			}
			if n.Memory > 0 {
				memory = strconv.FormatFloat(float64(n.Memory)/float64(unit.GiB), 'f', -1, 64)
			}
			return []string{
				string(n.Node), string(n.Pool), strconv.Itoa(len(n.Devices)), n.CPUs.String(), memory,
				string(n.Labels), string(n.Rack), string(n.Domain), island,
			}
		})
}

// WriteJobs writes a jobs file that reads back as the trace's jobs.
func (t *Trace) WriteJobs(w io.Writer) error {
	optional := []string{
		"user", "min_runtime", "estimate", "resumable", "priority", "node_labels", "within", "prefer", "nvlink",
		"min_workers",
	}
	return writeTable(w, slices.Concat(JobColumns, optional), t.Jobs, func(j Job) []string {
		var minRuntime, estimate, minWorkers string
		if j.MinWorkers > 0 {
			minWorkers = strconv.Itoa(j.MinWorkers)
		}
		if j.MinRuntime != nil {
			minRuntime = Seconds(*j.MinRuntime)
		}
		if j.Estimate > 0 {
			estimate = Seconds(j.Estimate)
		}
		return []string{
			j.Name, j.Budget, string(j.Models), j.CPUs.String(), j.GPUs.String(), strconv.Itoa(j.Workers),
			Seconds(j.Submit), Seconds(j.Duration), jobType(j.Class), j.User, minRuntime, estimate,
			strconv.FormatBool(!j.NoRequeue), strconv.Itoa(j.Priority),
			string(j.Labels), j.Within.String(), j.Prefer.String(), strconv.FormatBool(j.NVLink), minWorkers,
		}
	})
}

// Seconds spells a time as a trace does.
func Seconds(d time.Duration) string { return unit.FormatDecimal(int64(d), 9) }

// jobType keeps to Alibaba's spelling, for the sake of other tools that read its trace.
func jobType(class work.Class) string {
	switch class {
	case work.HP:
		return "HP"
	case work.Spot:
		return "Spot"
	default:
		return class.String()
	}
}

func writeTable[T any](w io.Writer, header []string, records []T, cells func(T) []string) error {
	out := csv.NewWriter(w)
	_ = out.Write(header) // Error reports it below
	for _, record := range records {
		_ = out.Write(cells(record))
	}
	out.Flush()
	return out.Error()
}
