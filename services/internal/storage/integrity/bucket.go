package integrity

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	bucketName = "EBB_MARKS"
	bucketKey  = "log"
)

// A Bucket keeps a mark in NATS, in other files than the log's, for all processes to share.
type Bucket struct {
	js       jetstream.JetStream
	replicas int

	mu      sync.Mutex
	pending Mark
}

// NewBucket returns a mark store whose bucket gets that many replicas when it is first written.
func NewBucket(conn *nats.Conn, replicas int) (*Bucket, error) {
	js, err := jetstream.New(conn)
	return &Bucket{js: js, replicas: replicas}, err
}

// Load implements MarkStore.
func (b *Bucket) Load(ctx context.Context) (Mark, error) {
	kv, err := b.js.KeyValue(ctx, bucketName)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		return Mark{}, nil
	} else if err != nil {
		return Mark{}, fmt.Errorf("read the log's mark: %w", err)
	}
	mark, _, err := read(ctx, kv)
	return mark, err
}

func read(ctx context.Context, kv jetstream.KeyValue) (mark Mark, revision uint64, _ error) {
	entry, err := kv.Get(ctx, bucketKey)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return Mark{}, 0, nil
	} else if err != nil {
		return Mark{}, 0, fmt.Errorf("read the log's mark: %w", err)
	}
	if json.Unmarshal(entry.Value(), &mark) != nil {
		mark = Mark{} // it says nothing, and is replaced
	}
	return mark, entry.Revision(), nil
}

// Raise implements MarkStore. To wait for NATS here would double the time of every commit.
func (b *Bucket) Raise(mark Mark) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.pending = b.pending.Merge(mark)
	return nil
}

// Flush implements MarkStore.
func (b *Bucket) Flush(ctx context.Context) error {
	b.mu.Lock()
	mark := b.pending
	b.pending = Mark{}
	b.mu.Unlock()
	if mark.Position == 0 {
		return nil
	}
	err := b.store(ctx, mark)
	if err != nil {
		_ = b.Raise(mark) // for the next Flush; it cannot fail
	}
	return err
}

// store fails if another process writes at the same moment.
func (b *Bucket) store(ctx context.Context, mark Mark) error {
	kv, err := b.js.KeyValue(ctx, bucketName)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		kv, err = b.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: bucketName, Replicas: b.replicas})
	}
	if err != nil {
		return err
	}
	stored, revision, err := read(ctx, kv)
	if err != nil {
		return err
	}
	value, err := json.Marshal(stored.Merge(mark))
	if err != nil {
		return err
	}
	_, err = kv.Update(ctx, bucketKey, value, revision)
	return err
}
