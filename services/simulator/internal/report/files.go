// Package report writes the output files of a simulation.
package report

import (
	"encoding/csv"
	"encoding/json"
	"io"
	"strconv"

	"github.com/ebb-scheduler/ebb/services/simulator/internal/figures"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/replay"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

// Runs writes runs.csv: a row for each worker of each attempt. Names stand exactly as in the
// input, so that the two files can be joined.
func Runs(w io.Writer, jobs []replay.Job) error {
	out := csv.NewWriter(w)
	write := func(cells ...string) { _ = out.Write(cells) } // Error reports it below
	write("job", "attempt", "worker", "node", "gpus", "start", "end", "outcome")
	for _, j := range jobs {
		for i, a := range j.Attempts {
			for rank, node := range a.Nodes {
				write(j.Name, strconv.Itoa(i+1), strconv.Itoa(rank), string(node), j.GPUs.String(),
					trace.Seconds(a.Start), trace.Seconds(a.End), string(a.Outcome))
			}
		}
	}
	out.Flush()
	return out.Error()
}

// JSON writes summary.json.
func JSON(w io.Writer, s figures.Summary) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(s)
}
