// Package environment stores jobs' environment variables and scripts. They may contain secrets, so they stay out of the
// event log, which is permanent and can be exported. They are erased when their job can no longer run.
package environment

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ebb-scheduler/ebb/services/gateway/internal/jobdata"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/storage/backup"
)

const (
	streamName    = backup.Variables
	subjectPrefix = "ebb.env."
	streamBytes   = 1 << 30

	storeFailed jetstream.ErrorCode = 10077 // as when the stream is full
)

// ErrGone means that the values are not kept, as after a restore.
var ErrGone = errors.New(
	"the values of its variables are no longer kept, nor its script if it had one; submit it again")

// A Store is safe for concurrent use.
type Store struct {
	js     jetstream.JetStream
	stream jetstream.Stream
}

// Open opens the stream, making it first if there is none.
func Open(ctx context.Context, conn *nats.Conn, replicas int) (*Store, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	stream, err := jobdata.OpenStream(ctx, js, jetstream.StreamConfig{
		Name: streamName, Subjects: []string{subjectPrefix + "*"}, Replicas: replicas, MaxBytes: streamBytes,
		Discard: jetstream.DiscardNew,
	})
	if err != nil {
		return nil, fmt.Errorf("open the stream of jobs' variables: %w", err)
	}
	return &Store{js: js, stream: stream}, nil
}

// Put keeps variables under a new key, which says when it was made and nothing of them.
func (s *Store) Put(ctx context.Context, now time.Time, variables Variables) (work.EnvironmentKey, error) {
	data, err := json.Marshal(variables)
	if err != nil {
		return "", err
	}
	key := fmt.Sprint(now.Unix(), "-", rand.Text())
	_, err = s.js.Publish(ctx, subjectPrefix+key, data)
	if refused, ok := errors.AsType[*jetstream.APIError](err); ok && refused.ErrorCode == storeFailed {
		return "", refusal.Full.Errorf(
			"the store for jobs' variables is full (%s); try again when some jobs have ended", refused.Description)
	} else if err != nil {
		return "", fmt.Errorf("keep the job's variables: %w", err)
	}
	return work.EnvironmentKey(key), nil
}

// Get returns what is kept under a key.
func (s *Store) Get(ctx context.Context, key work.EnvironmentKey) (Variables, error) {
	msg, err := s.stream.GetLastMsgForSubject(ctx, subjectPrefix+string(key))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, ErrGone
	} else if err != nil {
		return nil, fmt.Errorf("read a job's variables: %w", err)
	}
	var variables Variables
	if json.Unmarshal(msg.Data, &variables) != nil { // its error may quote a value
		return nil, ErrGone
	}
	return variables, nil
}

// Keys returns all that have values.
func (s *Store) Keys(ctx context.Context) ([]work.EnvironmentKey, error) {
	stream, err := s.js.Stream(ctx, streamName) // Info writes to its handle without a lock
	if err != nil {
		return nil, err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(subjectPrefix+"*"))
	if err != nil {
		return nil, err
	}
	var keys []work.EnvironmentKey
	for subject := range info.State.Subjects {
		keys = append(keys, work.EnvironmentKey(strings.TrimPrefix(subject, subjectPrefix)))
	}
	return keys, nil
}

// Erase overwrites what is kept under a key, if anything is.
func (s *Store) Erase(ctx context.Context, key work.EnvironmentKey) error {
	msg, err := s.stream.GetLastMsgForSubject(ctx, subjectPrefix+string(key))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return s.stream.SecureDeleteMsg(ctx, msg.Sequence)
}
