// Package intake handles users' requests to submit, hold, change and cancel jobs. It keeps a job out of the queue while
// the job waits for a dependency, its begin time, its turn in an array, or release from a hold.
package intake

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/attempts"
	"github.com/ebb-scheduler/ebb/services/placement/internal/commit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/demand"
	"github.com/ebb-scheduler/ebb/services/placement/internal/intake/requests"
)

// Intake is the part of placement that takes users' commands.
type Intake struct {
	*commit.Builder
	attempts *attempts.Tracker
	requests requests.Memory
	reached  time.Time // by the requests' ages
	// permissionsChanged is whether the config or a user's groups have changed since the jobs were last checked.
	permissionsChanged bool
	groups             map[string][]string // as each user was last confirmed
}

// New returns the intake of an empty log.
func New(b *commit.Builder, tracker *attempts.Tracker) *Intake {
	return &Intake{Builder: b, attempts: tracker, groups: map[string][]string{}}
}

// Apply folds an event, after the cluster's state has.
func (in *Intake) Apply(at time.Time, e event.Event) {
	in.skipDowntime(at)
	switch e := e.(type) {
	case event.AccountConfirmed: // which is repeated for every user several times an hour
		before, known := in.groups[e.User]
		in.permissionsChanged = in.permissionsChanged || !known || !slices.Equal(before, e.Groups)
		in.groups[e.User] = e.Groups
	case event.ConfigApplied, event.AccountSuspended, event.AccountRemoved:
		in.permissionsChanged = true
		clear(in.groups)
	case event.JobSubmitted:
		in.requests.Remember(at, e.Spec.User, e.RequestID, e.Job)
	}
}

// Due reports whether ReviewPermissions or EndDeferrals has something to do.
func (in *Intake) Due() bool { return in.permissionsChanged || in.State.NextDeferred(in.Now) != nil }

// longestQuiet is longer than the log of a cluster with GPUs goes without a sample of demand.
const longestQuiet = 2 * time.Hour

// skipDowntime keeps an outage, or a jump of the log's time, from expiring the requests that clients still retry.
func (in *Intake) skipDowntime(now time.Time) {
	if gap := now.Sub(in.reached); gap > longestQuiet && slices.ContainsFunc(in.State.Pools(), demand.Lends) {
		in.requests.Skip(gap)
	}
	in.reached = unit.Later(in.reached, now)
}

// Requests returns the requests that are remembered, oldest first.
func (in *Intake) Requests() []requests.Request { return in.requests.All() }

// Restore gives a new intake the requests of a snapshot.
func (in *Intake) Restore(saved []requests.Request) {
	in.reached = in.State.Now()
	for _, r := range saved {
		in.requests.Add(r)
	}
}
