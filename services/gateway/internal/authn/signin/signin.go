// Package signin stores the console's sign-in links and sessions where every gateway can find them.
//
// Each link or session is a pass: an API token that is encrypted with a secret that only the pass's holder has. So
// reading the store reveals no token. The API does not accept the secret in place of a token.
package signin

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/ebb-scheduler/ebb/services/gateway/internal/authn"
)

const (
	streamName    = "EBB_CONSOLE"
	subjectPrefix = "ebb.console."

	// LinkPath is the console's page that takes a link.
	LinkPath = "/console/sign-in"
	// MaxLifetime is that of any pass.
	MaxLifetime = 12 * time.Hour
	// Beyond so many of one kind for a token, or so many in all, the oldest goes.
	maxEach, maxInAll = 32, 100_000
	// maxLookups is how many questions strangers can have NATS busy with.
	maxLookups = 8
)

// ErrUnknown means that a secret has expired, has been used up, or never was one.
var ErrUnknown = errors.New("no pass has that secret")

// A Kind is what a pass is for. A secret opens a pass of one kind alone.
type Kind string

// The kinds.
const (
	Link Kind = "link"
	// Session is not called "session", because secrets of that kind were kept in cookies and may have leaked.
	Session Kind = "sign-in"
)

// A Pass stands for a token until some time.
type Pass struct {
	Token     authn.Token `json:"token"`
	ExpiresAt time.Time   `json:"expires_at"`
	// OwnsToken says that the token was made for this session alone.
	OwnsToken bool `json:"owns_token,omitempty"`
}

// A Secret is the place of a pass in the stream, and the key that it is sealed with.
type Secret string

// A Store is safe for concurrent use.
type Store struct {
	js       jetstream.JetStream
	replicas int
	lookups  *semaphore.Weighted
}

// NewStore asks nothing of NATS yet: the stream is made for the first pass.
func NewStore(conn *nats.Conn, replicas int) (*Store, error) {
	js, err := jetstream.New(conn)
	return &Store{js: js, replicas: replicas, lookups: semaphore.NewWeighted(maxLookups)}, err
}

// Issue keeps a pass.
func (s *Store) Issue(ctx context.Context, kind Kind, p Pass) (Secret, error) {
	_, err := s.js.Stream(ctx, streamName)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		_, err = s.js.CreateStream(ctx, jetstream.StreamConfig{
			Name: streamName, Subjects: []string{subjectPrefix + ">"}, Replicas: s.replicas,
			MaxAge: MaxLifetime, MaxMsgs: maxInAll, MaxMsgsPerSubject: maxEach,
		})
	}
	if err != nil {
		return "", fmt.Errorf("open the stream of console sessions: %w", err)
	}
	plain, err := json.Marshal(p)
	if err != nil {
		return "", err
	}
	key := rand.Text()
	stored, err := s.js.Publish(ctx, fmt.Sprint(subjectPrefix, kind, ".", authn.IDOf(p.Token.Hash())),
		sealer(key).Seal(nil, nil, plain, []byte(kind)))
	if err != nil {
		return "", fmt.Errorf("keep a console %s: %w", kind, err)
	}
	return Secret(fmt.Sprint(stored.Sequence, "-", key)), nil
}

// Find returns the pass of a secret.
func (s *Store) Find(ctx context.Context, kind Kind, secret Secret) (Pass, error) {
	return s.open(ctx, kind, secret, func(jetstream.Stream, uint64) error { return nil })
}

// Take is Find, and uses the pass up. Of several who try at once, one gets it.
func (s *Store) Take(ctx context.Context, kind Kind, secret Secret) (Pass, error) {
	return s.open(ctx, kind, secret, func(stream jetstream.Stream, place uint64) error {
		err := stream.DeleteMsg(ctx, place)
		if errors.Is(err, jetstream.ErrMsgDeleteUnsuccessful) {
			return jetstream.ErrMsgNotFound
		}
		return err
	})
}

func (s *Store) open(
	ctx context.Context, kind Kind, secret Secret, then func(jetstream.Stream, uint64) error,
) (p Pass, err error) {
	number, key, _ := strings.Cut(string(secret), "-")
	place, err := strconv.ParseUint(number, 10, 63)
	if err != nil || place == 0 {
		return Pass{}, ErrUnknown
	}
	if err := s.lookups.Acquire(ctx, 1); err != nil {
		return Pass{}, failure(kind, err)
	}
	defer s.lookups.Release(1)
	stream, err := s.js.Stream(ctx, streamName)
	if err != nil {
		return Pass{}, failure(kind, err)
	}
	msg, err := stream.GetMsg(ctx, place)
	if err != nil {
		return Pass{}, failure(kind, err)
	}
	plain, err := sealer(key).Open(nil, nil, msg.Data, []byte(kind))
	if err != nil || json.Unmarshal(plain, &p) != nil || !time.Now().Before(p.ExpiresAt) {
		return Pass{}, ErrUnknown
	}
	if err := then(stream, place); err != nil {
		return Pass{}, failure(kind, err)
	}
	return p, nil
}

func failure(kind Kind, err error) error {
	if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrMsgNotFound) {
		return ErrUnknown
	}
	return fmt.Errorf("look up a console %s: %w", kind, err)
}

func sealer(key string) cipher.AEAD {
	hash := sha256.Sum256([]byte(key))
	block, _ := aes.NewCipher(hash[:])             // it fails only for a key of another length
	aead, _ := cipher.NewGCMWithRandomNonce(block) // and this for a cipher that is not AES
	return aead
}
