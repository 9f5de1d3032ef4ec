package event

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// PreemptionBackedOff lengthens the time slices of a pool that is losing too much work to restarts.
type PreemptionBackedOff struct {
	Pool work.Pool
	// Load is the part of its capacity that owners have held of late, and LostShare what they lost.
	Load, LostShare float64
	MinSlice        time.Duration
}

// PreemptionResumed undoes PreemptionBackedOff.
type PreemptionResumed struct {
	Pool      work.Pool
	LostShare float64
}

func (PreemptionBackedOff) event() {}
func (PreemptionResumed) event()   {}
