// Package intake decides what users ask for: it turns a submission into a job, and holds, changes or
// cancels jobs. It keeps a job out of the queue while that waits for a dependency, its array or a release.
package intake

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/placement/internal/attempts"
	"github.com/ebb-scheduler/ebb/services/placement/internal/commit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/intake/requests"
)

// Intake is the part of placement that takes users' commands.
type Intake struct {
	*commit.Builder
	attempts *attempts.Tracker
	requests requests.Memory
	// permissionsChanged is whether a config has been applied since the jobs were last checked against it.
	permissionsChanged bool
}

// New returns the intake of an empty log.
func New(b *commit.Builder, tracker *attempts.Tracker) *Intake {
	return &Intake{Builder: b, attempts: tracker}
}

// Apply folds an event, after the cluster's state has.
func (in *Intake) Apply(at time.Time, e event.Event) {
	switch e := e.(type) {
	case event.ConfigApplied:
		in.permissionsChanged = true
	case event.JobSubmitted:
		in.requests.Remember(at, e.Spec.User, e.RequestID, e.Job)
	}
}

// Due reports whether ReviewPermissions or EndDeferrals has something to do.
func (in *Intake) Due() bool { return in.permissionsChanged || in.State.NextDeferred() != nil }

// Requests returns the memory of which job each request made.
func (in *Intake) Requests() *requests.Memory { return &in.requests }
