// Package event defines the events of the log as plain structs, which the services' cores produce and apply to their
// state. Each event's meaning is documented with its protobuf message, in proto/ebb/v1.
package event

import (
	"encoding/hex"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cost"
	"github.com/ebb-scheduler/ebb/services/internal/domain/forecast"
	"github.com/ebb-scheduler/ebb/services/internal/domain/quota"
	"github.com/ebb-scheduler/ebb/services/internal/domain/runtimes"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// An Event is one of the structs of this package. It is never changed once it is made.
type Event interface{ event() }

// JobOf returns the job whose story the event is part of, or 0.
func JobOf(e Event) work.JobID {
	if e, ok := e.(interface{ job() work.JobID }); ok {
		return e.job()
	}
	return 0
}

// A Commit is the events that one service decided together, at their place in the log.
type Commit struct {
	Position uint64
	Time     time.Time
	Events   []Event
	// Unread counts the commits just before it that its writer had not read when it decided.
	Unread uint64
}

// ForecastPublished is written by the demand estimator.
type ForecastPublished struct{ forecast.Forecast }

// QuotaPublished is written by the quota allocator.
type QuotaPublished struct{ quota.Quota }

// CostModelPublished is written by preemption-cost.
type CostModelPublished struct{ cost.Model }

// RunTimesPublished is written by preemption-cost.
type RunTimesPublished struct {
	LedgerPosition uint64
	runtimes.Update
}

// A Role is what the bearer of a token may do. Roles are numbered as in the API.
type Role uint8

// The roles.
const (
	RoleAdmin Role = iota + 1
	RoleNode
	RoleMember
	RoleManager
	RoleBilling
	RoleAuditor
	RoleBridge
)

// OfMachine reports whether the role is that of a node or a bridge, and not of a user.
func (r Role) OfMachine() bool { return r == RoleNode || r == RoleBridge }

// Includes reports whether the role has all the rights of another.
func (r Role) Includes(other Role) bool {
	return r == other || r == RoleAdmin || (r == RoleManager && other == RoleMember)
}

// TokenGranted is written by the gateway.
type TokenGranted struct {
	Hash      [32]byte
	Subject   string
	Role      Role
	Actor     string    // empty for a token that ebb up made
	ExpiresAt time.Time // zero for never
	// FromSignOn makes it valid only while the identity provider confirms its user and role.
	FromSignOn bool
	// Parent is the id of the token that it is revoked together with, or empty.
	Parent string
}

// TokenID returns how people name the token with a hash, without giving it away.
func TokenID(hash [32]byte) string { return hex.EncodeToString(hash[:8]) }

// TokenRevoked is written by the gateway.
type TokenRevoked struct {
	Hash    [32]byte
	Subject string
	Actor   string
}

func (ForecastPublished) event()  {}
func (QuotaPublished) event()     {}
func (CostModelPublished) event() {}
func (RunTimesPublished) event()  {}
func (TokenGranted) event()       {}
func (TokenRevoked) event()       {}

// A Folder is state that is built from events.
type Folder interface {
	// Apply folds one event that was committed at a time. An error means that the event cannot
	// follow from those before it, and leaves the state unusable.
	Apply(at time.Time, e Event) error
}

// ApplyAll folds events that were decided together. A panic becomes an error, so that one bad event
// does not end every process that reads it.
func ApplyAll(f Folder, at time.Time, events []Event) (err error) {
	defer Recover(&err)
	for _, e := range events {
		if err := f.Apply(at, e); err != nil {
			return err
		}
	}
	return nil
}
