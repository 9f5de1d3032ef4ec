package history

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// A Tally says how much happened, and so how much the checks had to go on.
type Tally struct {
	Endings  map[ebbv1.State]int
	Outcomes map[ebbv1.Outcome]int
	Charges  int
	Micros   int64
}

// Tally counts the history's jobs, attempts and charges.
func (h *History) Tally() Tally {
	t := Tally{Endings: count(h.Endings), Outcomes: count(h.Outcomes)}
	for _, charges := range h.Charges {
		t.Charges, t.Micros = t.Charges+len(charges), t.Micros+billOf(charges).micros
	}
	return t
}

func count[K, V comparable](mentions map[K][]V) map[V]int {
	counts := map[V]int{}
	for _, values := range mentions {
		for _, v := range values {
			counts[v]++
		}
	}
	return counts
}

func (t Tally) String() string {
	return fmt.Sprintf("jobs: %s\nattempts: %s\ncharges: %d, of %.2f in all",
		list(t.Endings), list(t.Outcomes), t.Charges, float64(t.Micros)/1e6)
}

func list[Enum ~int32](counts map[Enum]int) string {
	var parts []string
	for _, value := range slices.Sorted(maps.Keys(counts)) {
		_, name, _ := strings.Cut(strings.ToLower(fmt.Sprint(value)), "_")
		parts = append(parts, fmt.Sprint(counts[value], " ", strings.ReplaceAll(name, "_", " ")))
	}
	return strings.Join(parts, ", ")
}
