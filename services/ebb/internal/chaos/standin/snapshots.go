package standin

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/runtime/snapshot"
)

// Snapshots is the bucket of snapshots. It remembers those that have been replaced.
type Snapshots struct {
	versions map[snapshot.Name][]storedSnapshot // oldest first
	written  int
}

type storedSnapshot struct {
	snapshot.Object
	content []byte
}

// Lose removes every snapshot.
func (s *Snapshots) Lose() { s.versions = nil }

// Rewind puts back the oldest snapshot of each kind.
func (s *Snapshots) Rewind() {
	for name, versions := range s.versions {
		s.versions[name] = versions[:1]
	}
}

// Damage makes the newest snapshot of each kind fail its checksum.
func (s *Snapshots) Damage() {
	for _, versions := range s.versions {
		versions[len(versions)-1].content = nil
	}
}

// Snapshots returns the bucket of snapshots.
func (c Client) Snapshots() snapshot.Bucket { return bucket{c} }

type bucket struct{ Client }

func (b bucket) List(ctx context.Context, kind string) ([]snapshot.Object, error) {
	return ask(ctx, b.Client, keyOf("snapshots", kind), func() (objects []snapshot.Object, _ error) {
		for name, versions := range b.nats.Snapshots.versions {
			if kind == "" || name.Kind == kind {
				objects = append(objects, versions[len(versions)-1].Object)
			}
		}
		return objects, nil
	})
}

func (b bucket) Get(ctx context.Context, o snapshot.Object) ([]byte, error) {
	return ask(ctx, b.Client, keyOf("snapshot", o.Kind), func() ([]byte, error) {
		versions := b.nats.Snapshots.versions[o.Name]
		if len(versions) == 0 || versions[len(versions)-1].content == nil {
			return nil, errors.New("it is gone, or its digest is wrong")
		}
		return versions[len(versions)-1].content, nil
	})
}

func (b bucket) Beginning(ctx context.Context, o snapshot.Object) ([]byte, error) {
	return b.Get(ctx, o)
}

func (b bucket) Put(ctx context.Context, name snapshot.Name, logBytes uint64, content []byte) error {
	return b.write(ctx, keyOf("put snapshot", name.Kind), func() {
		s := &b.nats.Snapshots
		if s.versions == nil {
			s.versions = map[snapshot.Name][]storedSnapshot{}
		}
		s.written++
		o := snapshot.Object{Name: name, ID: strconv.Itoa(s.written), Size: uint64(len(content)), LogBytes: logBytes}
		s.versions[name] = append(s.versions[name], storedSnapshot{o, content})
	})
}

// Sweep has nothing to remove, since a write here is never cut short.
func (bucket) Sweep(context.Context, time.Duration) error { return nil }
