// Package lease elects the leader among a service's processes.
//
// A lease is a record that its holder keeps rewriting. If a standby sees the record unchanged for the lease's duration,
// it takes the lease by compare-and-swap. Each process measures the duration on its own monotonic clock. The holder
// starts measuring first, so it always stops leading before the standby starts. Even if that fails, the log stays safe,
// because it rejects writes from an earlier leader's epoch.
package lease

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/runtime/clock"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
)

const (
	// Usual lets a standby take over well within five seconds.
	Usual = 3 * time.Second

	// In the span of one lease, its holder renews it and a standby looks at it this often.
	renewals = 6
	looks    = 20
)

// A claim is the value of a record. The empty value means that the lease was given up.
type claim struct {
	Holder   string        `json:"holder"`
	Duration time.Duration `json:"duration_ns"`
}

// A Registry hands out leases. The nil Registry is for a process that can have no rival: it
// grants every lease at once and for good.
type Registry struct {
	store    port.Leases
	clock    port.Clock
	duration time.Duration
	claim    []byte
}

// NewRegistry returns a registry for one process, whose name no other process may share.
func NewRegistry(store port.Leases, c port.Clock, process string, duration time.Duration) *Registry {
	own, _ := json.Marshal(claim{Holder: process, Duration: duration}) // a string and a number always encode
	return &Registry{store: store, clock: c, duration: duration, claim: own}
}

// ProcessName returns a new, unique name for this process.
func ProcessName() string {
	host, _ := os.Hostname() // only for whoever looks at the records
	return fmt.Sprintf("%s/%d/%s", host, os.Getpid(), rand.Text()[:8])
}

// Acquire waits until the named lease is this process's, or the context ends. The caller must release it.
func (r *Registry) Acquire(ctx context.Context, name string) (*Lease, error) {
	if r == nil {
		return &Lease{}, nil
	}
	var seen sighting
	for ; ctx.Err() == nil; clock.Sleep(ctx, r.clock, r.duration/looks) {
		seen = r.look(ctx, name, seen)
		if !seen.freeAt(r.clock.Monotonic()) {
			continue
		}
		l := &Lease{registry: r, name: name, revision: seen.revision}
		if l.write(ctx) == nil {
			l.keep()
			return l, nil
		}
		seen = sighting{} // if NATS is down, the holder cannot renew either
	}
	return nil, ctx.Err()
}

// A sighting is one revision of a record. The zero sighting says that the record could not be read.
type sighting struct {
	revision port.Revision
	runsOut  time.Time
}

func (s sighting) freeAt(now time.Time) bool { return !s.runsOut.IsZero() && !now.Before(s.runsOut) }

// look counts afresh after a failure, so that an outage of NATS leaves the lease with its holder.
func (r *Registry) look(ctx context.Context, name string, before sighting) sighting {
	ctx, cancel := r.clock.WithTimeout(ctx, r.duration/2)
	defer cancel()
	record, err := r.store.Get(ctx, name)
	now := r.clock.Monotonic()
	switch {
	case err != nil:
		return sighting{}
	case record.Revision == 0:
		return sighting{runsOut: now}
	case record.Revision <= before.revision:
		return before
	case len(record.Value) == 0 || r.wrote(record):
		return sighting{revision: record.Revision, runsOut: now}
	}
	theirs := claim{Duration: r.duration}
	_ = json.Unmarshal(record.Value, &theirs) // one that cannot be read lasts as long as our own
	return sighting{revision: record.Revision, runsOut: now.Add(theirs.Duration)}
}

func (r *Registry) wrote(record port.LeaseRecord) bool {
	return string(record.Value) == string(r.claim)
}
