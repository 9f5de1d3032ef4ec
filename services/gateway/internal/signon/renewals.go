package signon

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ebb-scheduler/ebb/services/internal/domain/accounts"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

const bucketName = "EBB_SIGN_ON"

// Renewals keeps each account's refresh token. They are secrets, so they are in neither the log nor a backup.
type Renewals struct {
	js       jetstream.JetStream
	replicas int
}

// NewRenewals asks nothing of NATS yet: the bucket is made when it is first needed.
func NewRenewals(conn *nats.Conn, replicas int) (*Renewals, error) {
	js, err := jetstream.New(conn)
	return &Renewals{js: js, replicas: replicas}, err
}

// A renewal is a refresh token, and when a gateway last set out to use it.
type renewal struct {
	RefreshToken string    `json:"refresh_token"`
	CheckedAt    time.Time `json:"checked_at"`

	key      string
	revision uint64
}

func keyOf(a accounts.Account) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", a.User, a.Issuer, a.Subject)))
}

func (r *Renewals) bucket(ctx context.Context) (jetstream.KeyValue, error) {
	kv, err := r.js.KeyValue(ctx, bucketName)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		// No account lasts longer without being renewed.
		return r.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: bucketName, Replicas: r.replicas, TTL: 90 * unit.Day})
	}
	return kv, err
}

// Put keeps the refresh token of a new login, if it has one.
func (r *Renewals) Put(ctx context.Context, a accounts.Account, refreshToken string) error {
	if refreshToken == "" {
		return nil
	}
	kv, err := r.bucket(ctx)
	if err != nil {
		return err
	}
	_, err = kv.Put(ctx, keyOf(a), renewal{RefreshToken: refreshToken, CheckedAt: time.Now()}.encode())
	return err
}

func (n renewal) encode() []byte {
	data, _ := json.Marshal(n) // it has only a text and the present time
	return data
}

// claim returns an account's renewal if it is due and no other gateway has taken it, or else nil. A provider may end
// a session whose refresh token is used twice.
func claim(ctx context.Context, kv jetstream.KeyValue, a accounts.Account, every time.Duration) (*renewal, error) {
	entry, err := kv.Get(ctx, keyOf(a))
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	n := &renewal{key: entry.Key(), revision: entry.Revision()}
	if err := json.Unmarshal(entry.Value(), n); err != nil || time.Since(n.CheckedAt).Abs() < every {
		return nil, err
	}
	n.CheckedAt = time.Now()
	if saved, err := n.save(ctx, kv); !saved {
		return nil, err
	}
	return n, nil
}

// save reports false if a new login, or another gateway, has changed the renewal since it was read.
func (n *renewal) save(ctx context.Context, kv jetstream.KeyValue) (saved bool, err error) {
	n.revision, err = kv.Update(ctx, n.key, n.encode(), n.revision)
	if errors.Is(err, jetstream.ErrKeyExists) {
		return false, nil
	}
	return err == nil, err
}
