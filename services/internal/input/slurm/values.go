// Package slurm reads the values that Slurm's accounting commands print.
package slurm

import (
	"strconv"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// maxCount is far above any cluster, and keeps sums and products from overflowing.
const maxCount = 10_000_000

// TRES is what Ebb has a use for in a list of trackable resources.
type TRES struct {
	Nodes, CPUs, GPUs int
	HasTotal          bool     // it has a count of GPUs of all models, which may be 0
	Models            []string // of typed GRES
}

// ParseTRES reads a list such as cpu=8,gres/gpu:a100=2,gres/gpu=2,node=1, in which the typed and
// the untyped entries count the same GPUs.
func ParseTRES(text string) (t TRES, ok bool) {
	var typed int
	for item := range strings.SplitSeq(strings.ToLower(text), ",") {
		name, value, found := strings.Cut(item, "=")
		name = strings.TrimSpace(name)
		if !found && name != "" {
			return t, false
		}
		n, isCount := parseCount(strings.TrimSpace(value))
		switch model, isTyped := strings.CutPrefix(name, "gres/gpu:"); {
		case name == "node":
			t.Nodes = n
		case name == "cpu":
			t.CPUs = n
		case name == "gres/gpu":
			t.GPUs, t.HasTotal = n, true
		case isTyped:
			typed, t.Models = typed+n, append(t.Models, model)
		default:
			continue
		}
		if !isCount || typed > maxCount {
			return t, false
		}
	}
	if !t.HasTotal {
		t.GPUs = typed
	}
	return t, true
}

func parseCount(text string) (int, bool) {
	digits, kibi := strings.CutSuffix(text, "k")
	x, err := strconv.ParseFloat(digits, 64)
	if kibi {
		x *= 1024
	}
	if ok := err == nil && x >= 0 && x <= maxCount; !ok {
		return 0, false
	}
	return int(x), kibi || x == float64(int(x))
}

// ParseElapsed reads a length of time as [DD-[HH:]]MM:SS.
func ParseElapsed(text string) (time.Duration, bool) {
	days, clock, found := strings.Cut(text, "-")
	if !found {
		days, clock = "0", text
	}
	parts := strings.Split(clock, ":")
	if len(parts) == 2 {
		parts = []string{"0", parts[0], parts[1]}
	}
	if len(parts) != 3 {
		return 0, false
	}
	var seconds uint64
	for i, part := range append(parts, days) {
		n, err := strconv.ParseUint(part, 10, 32)
		if err != nil {
			return 0, false
		}
		seconds += n * [...]uint64{3600, 60, 1, 86400}[i]
	}
	if seconds > uint64(unit.MaxDuration/time.Second) {
		return 0, false
	}
	return time.Duration(seconds) * time.Second, true
}
