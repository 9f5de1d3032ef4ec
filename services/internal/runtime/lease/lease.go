// Package lease chooses which process of a service leads it.
//
// A lease is a key in a NATS bucket that its holder keeps rewriting. A standby that has seen the key
// unchanged for the lease's duration takes it, by compare and swap. Each side counts on its own
// monotonic clock, and the holder starts counting first, so it always stops before the other starts.
// What is written stays safe even if that fails, since the log fences off an old epoch.
package lease

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ebb-scheduler/ebb/services/internal/runtime/retry"
)

const (
	// Usual lets a standby take over well within five seconds.
	Usual = 3 * time.Second

	bucket = "EBB_LEASES"
	// In the span of one lease, its holder renews it and a standby looks at it this often.
	renewals = 6
	looks    = 20
)

// A claim is the value of a key. The empty value means that the lease was given up.
type claim struct {
	Holder   string        `json:"holder"`
	Duration time.Duration `json:"duration_ns"`
}

// A Registry hands out leases. The nil Registry is for a process that can have no rival: it
// grants every lease at once and for good.
type Registry struct {
	kv       jetstream.KeyValue
	duration time.Duration
	claim    []byte
}

// Open makes the bucket, with that many replicas, if there is none.
func Open(ctx context.Context, conn *nats.Conn, replicas int, duration time.Duration) (*Registry, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	kv, err := openBucket(ctx, js, replicas)
	if err != nil {
		return nil, fmt.Errorf("open the bucket of leases: %w", err)
	}
	host, _ := os.Hostname() // only for whoever looks in the bucket
	own, err := json.Marshal(claim{Holder: fmt.Sprintf("%s/%d/%s", host, os.Getpid(), rand.Text()[:8]), Duration: duration})
	return &Registry{kv: kv, duration: duration, claim: own}, err
}

// openBucket makes the bucket's stream by hand, so that only its leader answers reads. CreateKeyValue
// lets any replica, and during an election a standby would see a lease that its holder cannot renew.
func openBucket(ctx context.Context, js jetstream.JetStream, replicas int) (jetstream.KeyValue, error) {
	for {
		if kv, err := js.KeyValue(ctx, bucket); !errors.Is(err, jetstream.ErrBucketNotFound) {
			return kv, err
		}
		if _, err := js.CreateStream(ctx, jetstream.StreamConfig{
			Name: "KV_" + bucket, Subjects: []string{"$KV." + bucket + ".>"}, Replicas: replicas,
			MaxMsgsPerSubject: 1, Discard: jetstream.DiscardNew, AllowRollup: true, DenyDelete: true,
		}); err != nil {
			return nil, err
		}
	}
}

// AnyHeld reports whether any process leads a service, by watching for renewals.
func AnyHeld(ctx context.Context, conn *nats.Conn) (bool, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return false, err
	}
	var writes [2]uint64
	for i := range writes {
		retry.Sleep(ctx, time.Duration(i)*Usual)
		stream, err := js.Stream(ctx, "KV_"+bucket)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			return false, nil
		} else if err != nil {
			return false, fmt.Errorf("read the bucket of leases: %w", err)
		}
		writes[i] = stream.CachedInfo().State.LastSeq
	}
	return writes[0] != writes[1], nil
}

// Acquire waits until the named lease is this process's, or the context ends. The caller must release it.
func (r *Registry) Acquire(ctx context.Context, name string) (*Lease, error) {
	if r == nil {
		return &Lease{}, nil
	}
	var seen sighting
	for ; ctx.Err() == nil; retry.Sleep(ctx, r.duration/looks) {
		if seen = r.look(ctx, name, seen); !seen.free() {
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

// A sighting is one revision of a key. The zero sighting says that the key could not be read.
type sighting struct {
	revision uint64
	runsOut  time.Time
}

func (s sighting) free() bool { return !s.runsOut.IsZero() && !time.Now().Before(s.runsOut) }

// look counts afresh after a failure, so that an outage of NATS leaves the lease with its holder.
func (r *Registry) look(ctx context.Context, name string, before sighting) sighting {
	ctx, cancel := context.WithTimeout(ctx, r.duration/2)
	defer cancel()
	entry, err := r.kv.Get(ctx, name)
	switch {
	case errors.Is(err, jetstream.ErrKeyNotFound):
		return sighting{runsOut: time.Now()}
	case err != nil:
		return sighting{}
	case entry.Revision() <= before.revision:
		return before
	case len(entry.Value()) == 0 || r.wrote(entry):
		return sighting{revision: entry.Revision(), runsOut: time.Now()}
	}
	theirs := claim{Duration: r.duration}
	_ = json.Unmarshal(entry.Value(), &theirs) // one that cannot be read lasts as long as our own
	return sighting{revision: entry.Revision(), runsOut: time.Now().Add(theirs.Duration)}
}

func (r *Registry) wrote(entry jetstream.KeyValueEntry) bool {
	return string(entry.Value()) == string(r.claim)
}
