package event

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// AttemptCheckpointed says that an attempt reported having saved its progress.
type AttemptCheckpointed struct {
	Attempt      work.AttemptID
	At           time.Time
	Pool         work.Pool
	Organization work.BudgetID
	Interval     time.Duration // since the one before; 0 for its first, and for one made on its notice
}

// AttemptBeganWork says that an attempt reported having loaded what it needs.
type AttemptBeganWork struct {
	Attempt      work.AttemptID
	Pool         work.Pool
	Organization work.BudgetID
	Restart      time.Duration // since its start
}

func (AttemptCheckpointed) event() {}
func (AttemptBeganWork) event()    {}

func (e AttemptCheckpointed) job() work.JobID { return e.Attempt.Job }
func (e AttemptBeganWork) job() work.JobID    { return e.Attempt.Job }
