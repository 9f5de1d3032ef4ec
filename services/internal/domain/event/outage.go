package event

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// LeasesExtended lets every ready node that has an attempt hold a maintenance lease.
type LeasesExtended struct{ Duration time.Duration }

// LeasesShortened says that some nodes have confirmed that they hold an ordinary lease again.
type LeasesShortened struct{ Nodes []work.NodeName }

// AttemptInterrupted takes a stretch of time out of what an attempt has used.
type AttemptInterrupted struct {
	Attempt work.AttemptID
	work.Interruption
	ClockJumped bool // otherwise it was frozen
}

func (LeasesExtended) event()     {}
func (LeasesShortened) event()    {}
func (AttemptInterrupted) event() {}

func (e AttemptInterrupted) job() work.JobID { return e.Attempt.Job }
