package nats

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ebb-scheduler/ebb/services/internal/runtime/lease"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/retry"
)

const leaseBucket = "EBB_LEASES"

// OpenLeases returns the Leases port of a connection. It makes the bucket, with that many replicas, if there is none.
func OpenLeases(ctx context.Context, conn *nats.Conn, replicas int) (port.Leases, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	kv, err := openLeaseBucket(ctx, js, replicas)
	if err != nil {
		return nil, fmt.Errorf("open the bucket of leases: %w", err)
	}
	return leases{kv}, nil
}

type leases struct{ kv jetstream.KeyValue }

func (l leases) Get(ctx context.Context, name string) (port.LeaseRecord, error) {
	entry, err := l.kv.Get(ctx, name)
	switch {
	case errors.Is(err, jetstream.ErrKeyNotFound):
		return port.LeaseRecord{}, nil
	case err != nil:
		return port.LeaseRecord{}, err
	}
	return port.LeaseRecord{Value: entry.Value(), Revision: port.Revision(entry.Revision())}, nil
}

func (l leases) Swap(ctx context.Context, name string, expected port.Revision, value []byte) (port.Revision, error) {
	var revision uint64
	var err error
	if expected == 0 { // unlike Update, Create also replaces a key that an operator has deleted
		revision, err = l.kv.Create(ctx, name, value)
	} else {
		revision, err = l.kv.Update(ctx, name, value, uint64(expected))
	}
	if errors.Is(err, jetstream.ErrKeyRevisionMismatch) || errors.Is(err, jetstream.ErrKeyExists) {
		return 0, port.ErrStaleRevision
	}
	return port.Revision(revision), err
}

// openLeaseBucket makes the bucket's stream by hand, so that only its leader answers reads. CreateKeyValue
// lets any replica, and during an election a standby would see a lease that its holder cannot renew.
func openLeaseBucket(ctx context.Context, js jetstream.JetStream, replicas int) (jetstream.KeyValue, error) {
	for {
		if kv, err := js.KeyValue(ctx, leaseBucket); !errors.Is(err, jetstream.ErrBucketNotFound) {
			return kv, err
		}
		if _, err := js.CreateStream(ctx, jetstream.StreamConfig{
			Name: "KV_" + leaseBucket, Subjects: []string{"$KV." + leaseBucket + ".>"}, Replicas: replicas,
			MaxMsgsPerSubject: 1, Discard: jetstream.DiscardNew, AllowRollup: true, DenyDelete: true,
		}); err != nil {
			return nil, err
		}
	}
}

// AnyLeaseHeld reports whether any process leads a service, by watching for renewals.
func AnyLeaseHeld(ctx context.Context, conn *nats.Conn) (bool, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return false, err
	}
	var writes [2]uint64
	for i := range writes {
		retry.Sleep(ctx, time.Duration(i)*lease.Usual)
		stream, err := js.Stream(ctx, "KV_"+leaseBucket)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			return false, nil
		} else if err != nil {
			return false, fmt.Errorf("read the bucket of leases: %w", err)
		}
		writes[i] = stream.CachedInfo().State.LastSeq
	}
	return writes[0] != writes[1], nil
}
