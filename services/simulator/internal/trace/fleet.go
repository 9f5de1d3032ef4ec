package trace

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// MaxNodes is the most that a cluster has.
const MaxNodes = 100_000

// AnyModel is the pool of nodes whose model is not stated.
const AnyModel work.Pool = "GPU"

var fleetStart = lazy.Regexp(`^\d+ *[xX×] *\d+ *($|[:,])`)

// IsFleet reports whether a text is meant for ParseFleet, and is not the name of a file.
func IsFleet(text string) bool { return fleetStart().MatchString(text) }

// ParseFleet reads counts of nodes and their GPUs, such as 16x8 or 16x8:H100,4x4:A100. The nodes
// have no CPUs, so they suit only jobs that ask for none.
func ParseFleet(text string) (nodes []work.Inventory, _ error) {
	for group := range strings.SplitSeq(text, ",") {
		size, model, _ := strings.Cut(group, ":")
		before, after, _ := strings.Cut(strings.NewReplacer("X", "x", "×", "x", " ", "").Replace(size), "x")
		count, _ := strconv.Atoi(before)
		gpus, _ := strconv.Atoi(after)
		if count < 1 || count > MaxNodes-len(nodes) || gpus < 1 || gpus > MaxDevices {
			return nil, fmt.Errorf(
				"--nodes has %.40q, expected nodes times GPUs and perhaps a model, such as 16x8 or 16x8:H100, with up to %d nodes in all of up to %d GPUs",
				group, MaxNodes, MaxDevices)
		}
		for range count {
			name := work.NodeName(fmt.Sprintf("n%03d", len(nodes)))
			nodes = append(nodes, Node(name, cmp.Or(work.Pool(strings.TrimSpace(model)), AnyModel), gpus, 0, 0))
		}
	}
	return nodes, nil
}
