// Package vault stores each destination's address and secret, and the switch that turns deliveries on. They must stay
// out of the event log, because the log is permanent and can be exported.
package vault

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/ebb-scheduler/ebb/services/delivery/internal/endpoint"
)

const (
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

// A Store has the values of a Vault. It is safe for concurrent use.
type Store interface {
	// Get returns nil for a key that has no value.
	Get(ctx context.Context, key string) ([]byte, error)
	Put(ctx context.Context, key string, value []byte) error
	// Erase removes the keys that are unwanted, and leaves no trace of their values.
	Erase(ctx context.Context, unwanted func(key string) bool) error
}

// A Vault holds the switch and the addresses.
//
// An address is stored under the revision of the settings that it belongs to, before they are
// committed. So it takes effect together with them, or not at all.
type Vault struct{ store Store }

// New returns the vault that a store has.
func New(store Store) *Vault { return &Vault{store} }

// Switch returns its position.
func (v *Vault) Switch(ctx context.Context) (Switch, error) {
	value, err := v.store.Get(ctx, switchKey)
	return Switch(value), err
}

// SetSwitch moves it.
func (v *Vault) SetSwitch(ctx context.Context, to Switch) error {
	return v.store.Put(ctx, switchKey, []byte(to))
}

// Address returns that of a revision, or the zero Address.
func (v *Vault) Address(ctx context.Context, revision uint64) (address endpoint.Address, _ error) {
	value, err := v.store.Get(ctx, addressKey(revision))
	if value != nil && json.Unmarshal(value, &address) != nil {
		return endpoint.Address{}, nil // as good as lost: an admin gives it again
	}
	return address, err
}

// SetAddress stores that of a revision.
func (v *Vault) SetAddress(ctx context.Context, revision uint64, address endpoint.Address) error {
	value, err := json.Marshal(address)
	if err == nil {
		err = v.store.Put(ctx, addressKey(revision), value)
	}
	return err
}

// Sweep erases the addresses of the revisions up to the latest, but for those in use.
func (v *Vault) Sweep(ctx context.Context, latest uint64, inUse []uint64) error {
	return v.store.Erase(ctx, func(key string) bool {
		revision, err := strconv.ParseUint(strings.TrimPrefix(key, addressPrefix), 10, 64)
		return err == nil && revision <= latest && !slices.Contains(inUse, revision)
	})
}

func addressKey(revision uint64) string { return addressPrefix + strconv.FormatUint(revision, 10) }
