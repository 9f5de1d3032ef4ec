package vault

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const bucketName = "EBB_DELIVERY"

// A bucket is a Store in NATS.
type bucket struct{ kv jetstream.KeyValue }

// OpenBucket makes the bucket, with that many replicas, if there is none.
func OpenBucket(ctx context.Context, conn *nats.Conn, replicas int) (Store, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	kv, err := js.KeyValue(ctx, bucketName)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		kv, err = js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: bucketName, Replicas: replicas})
	}
	if err != nil {
		return nil, fmt.Errorf("open the bucket of deliveries' secrets: %w", err)
	}
	return bucket{kv}, nil
}

func (b bucket) Get(ctx context.Context, key string) ([]byte, error) {
	entry, err := b.kv.Get(ctx, key)
	switch {
	case errors.Is(err, jetstream.ErrKeyNotFound):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("read the bucket of deliveries' secrets: %w", err)
	}
	return entry.Value(), nil
}

func (b bucket) Put(ctx context.Context, key string, value []byte) error {
	_, err := b.kv.Put(ctx, key, value)
	return err
}

func (b bucket) Erase(ctx context.Context, unwanted func(key string) bool) error {
	keys, err := b.kv.Keys(ctx)
	if err != nil && !errors.Is(err, jetstream.ErrNoKeysFound) {
		return err
	}
	for _, key := range keys {
		if !unwanted(key) {
			continue
		}
		if err := b.kv.Purge(ctx, key); err != nil {
			return err
		}
	}
	return b.kv.PurgeDeletes(ctx)
}
