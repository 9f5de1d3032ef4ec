package show

import (
	"io"
	"strings"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/unit"
)

// Nodes writes a line for each node.
func Nodes(w io.Writer, nodes []*ebbv1.Node) error {
	rows := [][]string{{"NODE", "STATE", "MODEL", "FREE GPUS", "FREE CPUS", "FREE MEMORY", "JOBS", "REASON"}}
	for _, n := range nodes {
		rows = append(rows, []string{
			n.GetName(), Word(n.GetState()), n.GetGpuModel(),
			number(n.GetFreeGpus()) + "/" + number(n.GetGpus()),
			number(n.GetFreeCpus()) + "/" + number(n.GetCpus()),
			unit.Bytes(n.GetFreeMemoryBytes()).String() + "/" + unit.Bytes(n.GetMemoryBytes()).String(),
			shorten(strings.Join(n.GetJobIds(), ","), 40), n.GetReason(),
		})
	}
	return Table(w, rows)
}
