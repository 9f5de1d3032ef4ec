// Package vault keeps what must stay out of the log, which is permanent and gets exported: each
// destination's address and secret, and the switch that lets anything be sent.
package vault

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ebb-scheduler/ebb/services/delivery/internal/endpoint"
)

const (
	bucket        = "EBB_DELIVERY"
	switchKey     = "switch"
	addressPrefix = "address."
)

// A Switch says whether deliveries are made.
type Switch string

// The positions of the switch.
const (
	Unset Switch = "" // as in a new installation, or a restored one
	On    Switch = "on"
	Off   Switch = "off"
)

// A Vault is a key-value bucket in NATS.
//
// An address is stored under the revision of the settings that it belongs to, before they are
// committed. So it takes effect together with them, or not at all.
type Vault struct{ kv jetstream.KeyValue }

// Open makes the bucket, with that many replicas, if there is none.
func Open(ctx context.Context, conn *nats.Conn, replicas int) (*Vault, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	kv, err := js.KeyValue(ctx, bucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		kv, err = js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: bucket, Replicas: replicas})
	}
	if err != nil {
		return nil, fmt.Errorf("open the bucket of deliveries' secrets: %w", err)
	}
	return &Vault{kv}, nil
}

// Switch returns its position.
func (v *Vault) Switch(ctx context.Context) (Switch, error) {
	value, err := v.get(ctx, switchKey)
	return Switch(value), err
}

// SetSwitch moves it.
func (v *Vault) SetSwitch(ctx context.Context, to Switch) error {
	_, err := v.kv.PutString(ctx, switchKey, string(to))
	return err
}

// Address returns that of a revision, or the zero Address.
func (v *Vault) Address(ctx context.Context, revision uint64) (address endpoint.Address, _ error) {
	value, err := v.get(ctx, addressKey(revision))
	if value != nil && json.Unmarshal(value, &address) != nil {
		return endpoint.Address{}, nil // as good as lost: an admin gives it again
	}
	return address, err
}

// SetAddress stores that of a revision.
func (v *Vault) SetAddress(ctx context.Context, revision uint64, address endpoint.Address) error {
	value, err := json.Marshal(address)
	if err == nil {
		_, err = v.kv.Put(ctx, addressKey(revision), value)
	}
	return err
}

// Sweep erases the addresses of the revisions up to the latest, but for those in use.
func (v *Vault) Sweep(ctx context.Context, latest uint64, inUse []uint64) error {
	keys, err := v.kv.Keys(ctx)
	if err != nil && !errors.Is(err, jetstream.ErrNoKeysFound) {
		return err
	}
	for _, key := range keys {
		revision, err := strconv.ParseUint(strings.TrimPrefix(key, addressPrefix), 10, 64)
		if err != nil || revision > latest || slices.Contains(inUse, revision) {
			continue
		}
		if err := v.kv.Purge(ctx, key); err != nil {
			return err
		}
	}
	return v.kv.PurgeDeletes(ctx)
}

func addressKey(revision uint64) string { return addressPrefix + strconv.FormatUint(revision, 10) }

func (v *Vault) get(ctx context.Context, key string) ([]byte, error) {
	entry, err := v.kv.Get(ctx, key)
	switch {
	case errors.Is(err, jetstream.ErrKeyNotFound):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("read the bucket of deliveries' secrets: %w", err)
	}
	return entry.Value(), nil
}
