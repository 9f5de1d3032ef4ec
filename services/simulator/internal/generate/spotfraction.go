package generate

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

// ShortJob is the longest that SpotFraction takes a user to be willing to run as spot.
const ShortJob = unit.Day

// SpotFraction returns a trace in which a share of the short jobs are spot, and no others of them.
// The hash of its name settles each job, so a higher share has every spot job of a lower one.
func SpotFraction(t *trace.Trace, share float64) *trace.Trace {
	jobs := slices.Clone(t.Jobs)
	for i := range jobs {
		j := &jobs[i]
		sum := sha256.Sum256([]byte(j.Name))
		switch chosen := float64(binary.BigEndian.Uint32(sum[:])) < share*(1<<32); {
		case j.Duration > ShortJob:
		case chosen:
			j.Class, j.MinRuntime = work.Spot, nil
		case j.Class == work.Spot:
			j.Class = work.HP
		}
	}
	return &trace.Trace{Nodes: t.Nodes, Jobs: jobs}
}
