package snapshot_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/clock"
	natsadapter "github.com/ebb-scheduler/ebb/services/internal/runtime/nats"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/nats/snapshots"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/snapshot"
	"github.com/ebb-scheduler/ebb/services/internal/storage/diskspace"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/natstest"
)

const stride = 4096

var (
	kind = snapshot.Kind{Name: "roll"}
	noon = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A roll is everyone who was given a token.
type roll struct{ names []string }

func (r *roll) Apply(_ time.Time, e event.Event) error {
	r.names = append(r.names, e.(event.TokenGranted).Subject)
	return nil
}

func (r *roll) MarshalBinary() ([]byte, error)    { return json.Marshal(r.names) }
func (r *roll) UnmarshalBinary(data []byte) error { return json.Unmarshal(data, &r.names) }

type site struct {
	*testing.T
	conn   *nats.Conn
	js     jetstream.JetStream
	log    *events.Log
	writer *events.Writer
	names  []string
	said   bytes.Buffer
}

func newSite(t *testing.T, names ...string) *site {
	s := &site{T: t}
	s.conn, s.log = natstest.Start(t)
	s.js, s.writer = must(jetstream.New(s.conn)), must(s.log.Lead(t.Context(), "test", noon, events.Mark{}))
	s.add(names...)
	return s
}

// add commits each name, by a clock that runs backwards.
func (s *site) add(names ...string) {
	for _, name := range names {
		s.names = append(s.names, name)
		granted := codec.EncodeEvent(event.TokenGranted{Subject: name, Role: event.RoleMember})
		must(0,
			s.writer.Append(s.Context(), noon.Add(-time.Duration(len(s.names))), events.Mark{},
				[]*ebbv1.Event{granted}))
	}
}

func (s *site) newStore(diskSpace *diskspace.Gauge) *snapshot.Store {
	bucket := snapshots.Bucket{Conn: s.conn, Replicas: 1, DiskSpace: diskSpace}
	logger := slog.New(slog.NewTextHandler(&s.said, nil))
	return snapshot.NewStore(bucket, natsadapter.Log(s.log), clock.System, snapshot.UsualPace, logger).AsBuild(1, 1).WithStride(stride)
}

// start returns the store of a new process.
func (s *site) start() *snapshot.Store {
	store := s.newStore(nil)
	store.Keep(s.Context(), kind, func() snapshot.State { return &roll{} })
	return store
}

// expect loads a snapshot, which must have the first so many names.
func (s *site) expect(store *snapshot.Store, names int) {
	s.Helper()
	r, point := snapshot.Load(s.Context(), store, kind, func() *roll { return &roll{} })
	if !slices.Equal(r.names, s.names[:names]) {
		s.Fatalf("the snapshot has %d names, want %d; the store said:\n%s", len(r.names), names, &s.said)
	}
	if names == 0 && point.Position != 0 ||
		names > 0 && (point.Position != events.Position(names+1) || !point.Latest.Equal(noon)) {
		s.Fatalf("the snapshot of %d names is at %+v", names, point)
	}
}

func (s *site) stream() jetstream.Stream {
	return must(s.js.Stream(s.Context(), "OBJ_"+snapshots.BucketName))
}

func (s *site) subjects() map[string]uint64 {
	return must(s.stream().Info(s.Context(), jetstream.WithSubjectFilter(">"))).State.Subjects
}

func TestSnapshotsAreTakenAStrideApart(t *testing.T) {
	s := newSite(t, "ada", "bob")
	store := s.start()
	s.expect(store, 0)
	must(0, store.Pass(t.Context()))
	s.expect(store, 2)

	s.add("cy")
	must(0, store.Pass(t.Context()))
	must(0, s.start().Pass(t.Context()))
	s.expect(store, 2)

	s.add(strings.Repeat("d", 20*stride))
	must(0, store.Pass(t.Context()))
	s.expect(store, 4)

	s.add(strings.Repeat("e", 4*stride)) // less than a quarter of the state
	must(0, store.Pass(t.Context()))
	s.expect(store, 4)
	s.add(strings.Repeat("f", 2*stride))
	must(0, store.Pass(t.Context()))
	s.expect(store, 6)
	if strings.Contains(s.said.String(), "WARN") || len(s.subjects()) != 2 {
		t.Errorf("the bucket has %v, and the store said:\n%s", s.subjects(), &s.said)
	}
}

func TestALeaderLeavesSnapshotsToItsStandby(t *testing.T) {
	s := newSite(t, "ada")
	leader := s.newStore(nil)
	leader.Keep(t.Context(), kind, func() snapshot.State { return &roll{} }).PreferStandby()
	must(0, leader.Pass(t.Context()))

	s.add(strings.Repeat("b", stride))
	must(0, leader.Pass(t.Context()))
	s.expect(leader, 1)
	must(0, s.start().Pass(t.Context()))
	s.add(strings.Repeat("c", stride))
	must(0, leader.Pass(t.Context()))
	s.expect(leader, 2)

	s.add(strings.Repeat("d", stride)) // and the standby is gone
	must(0, leader.Pass(t.Context()))
	s.expect(leader, 4)
}

func TestTheFirstProcessThatCanLoadNoSnapshotLeavesOneOfALongLog(t *testing.T) {
	s := newSite(t, "ada", strings.Repeat("b", stride))
	s.expect(s.start(), 2)
	s.add("cy")
	s.expect(s.start().AsBuild(2, 2), 3)
	s.add("di")
	s.expect(s.start().AsBuild(2, 2), 3)
	s.expect(s.start(), 2)
	if strings.Count(s.said.String(), "folding the whole log") != 2 {
		t.Errorf("the stores said:\n%s", &s.said)
	}
}

func TestProcessesThatTakeTheSameSnapshotAtOnceLeaveASoundOne(t *testing.T) {
	s := newSite(t)
	for round := range 4 {
		s.add(strings.Repeat(fmt.Sprint(round), 200<<10))
		var passes sync.WaitGroup
		for range 3 {
			store := snapshot.NewStore(snapshots.Bucket{Conn: s.conn, Replicas: 1}, natsadapter.Log(s.log),
				clock.System, snapshot.UsualPace, natstest.Logger(t)).AsBuild(1, 1).WithStride(stride)
			store.Keep(t.Context(), kind, func() snapshot.State { return &roll{} })
			passes.Go(func() { must(0, store.Pass(t.Context())) })
		}
		passes.Wait()
		s.expect(s.start(), round+1)
		if s.said.Len() > 0 {
			t.Fatalf("the store said:\n%s", &s.said)
		}
	}
}

func TestASnapshotThatCannotBeTrustedIsIgnoredAndReplaced(t *testing.T) {
	type damage struct {
		said string
		do   func(s *site, bucket jetstream.ObjectStore, o *jetstream.ObjectInfo)
	}
	chunks := func(o *jetstream.ObjectInfo) string { return "$O." + snapshots.BucketName + ".C." + o.NUID }
	// eachChunk stores them all again as changed, and drops those that come back nil.
	eachChunk := func(change func(data []byte, last bool) []byte) func(*site, jetstream.ObjectStore, *jetstream.ObjectInfo) {
		return func(s *site, _ jetstream.ObjectStore, o *jetstream.ObjectInfo) {
			for i := range o.Chunks {
				oldest := must(s.stream().GetMsg(s.Context(), 1, jetstream.WithGetMsgSubject(chunks(o))))
				must(0, s.stream().DeleteMsg(s.Context(), oldest.Sequence))
				if data := change(oldest.Data, i == o.Chunks-1); data != nil {
					must(s.js.Publish(s.Context(), chunks(o), data))
				}
			}
		}
	}
	lastChunk := func(change func([]byte) []byte) func(*site, jetstream.ObjectStore, *jetstream.ObjectInfo) {
		return eachChunk(func(data []byte, last bool) []byte {
			if last {
				return change(data)
			}
			return data
		})
	}
	ofAnotherLog := func(names ...string) func(*site, jetstream.ObjectStore, *jetstream.ObjectInfo) {
		return func(s *site, bucket jetstream.ObjectStore, o *jetstream.ObjectInfo) {
			other := newSite(s.T, names...)
			must(0, other.start().Pass(s.Context()))
			must(bucket.Put(s.Context(), o.ObjectMeta,
				must(must(other.js.ObjectStore(s.Context(), snapshots.BucketName)).Get(s.Context(), o.Name))))
		}
	}
	for name, d := range map[string]damage{
		"deleted": {"", func(s *site, bucket jetstream.ObjectStore, o *jetstream.ObjectInfo) {
			must(0, bucket.Delete(s.Context(), o.Name))
		}},
		"its bucket deleted": {"", func(s *site, _ jetstream.ObjectStore, _ *jetstream.ObjectInfo) {
			must(0, s.js.DeleteObjectStore(s.Context(), snapshots.BucketName))
		}},
		"a letter changed": {
			"digest",
			eachChunk(func(data []byte, _ bool) []byte { return bytes.Replace(data, []byte("bbb"), []byte("bob"), 1) }),
		},
		"cut short":    {"digest", lastChunk(func(data []byte) []byte { return data[:len(data)/2] })},
		"a chunk lost": {"parts of it are missing", lastChunk(func([]byte) []byte { return nil })},
		"its description garbled": {"parts of it are missing", func(s *site, _ jetstream.ObjectStore, o *jetstream.ObjectInfo) {
			for subject := range s.subjects() {
				if subject != chunks(o) {
					must(s.js.Publish(s.Context(), subject, []byte("{")))
				}
			}
		}},
		"replaced by something else": {"first line", func(s *site, bucket jetstream.ObjectStore, o *jetstream.ObjectInfo) {
			must(bucket.Put(s.Context(), o.ObjectMeta, strings.NewReader("hello\n")))
		}},
		"of another log":  {"another log", ofAnotherLog("eve")},
		"of a longer log": {"another log", ofAnotherLog("eve", "fay", "gus")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, "ada", strings.Repeat("b", 200<<10)) // several chunks
			must(0, s.start().Pass(t.Context()))
			bucket := must(s.js.ObjectStore(t.Context(), snapshots.BucketName))
			d.do(s, bucket, must(bucket.List(t.Context()))[0])

			store := s.start().WithStride(1 << 20).Impatient() // to it the log is short, so loading takes none
			s.expect(store, 0)
			if !strings.Contains(s.said.String(), d.said) {
				t.Errorf("the store said %q, want %q", &s.said, d.said)
			}
			must(0, store.Pass(t.Context()))
			s.expect(store, 2)
			if len(s.subjects()) != 2 {
				t.Errorf("the bucket has %v", s.subjects())
			}
		})
	}
}

func TestAnUpgradeLoadsTheSnapshotOfAnEarlierVersion(t *testing.T) {
	s := newSite(t, "ada")
	must(0, s.start().Pass(t.Context()))
	upgraded := s.start().AsBuild(1, 2)
	s.expect(upgraded, 1)

	s.add(strings.Repeat("b", stride))
	must(0, upgraded.Pass(t.Context()))
	s.expect(upgraded, 2)
	s.expect(s.start(), 1) // the earlier build loads only what it could have written
	if s.said.Len() > 0 {
		t.Errorf("the stores said:\n%s", &s.said)
	}
}

func TestAVersionThatCannotBeLoadedIsIgnoredAndTwoAreKept(t *testing.T) {
	s := newSite(t)
	for i := range 3 {
		s.add(fmt.Sprint("user", i))
		store := s.start().AsBuild(i, i).Impatient()
		s.expect(store, 0)
		if strings.Contains(s.said.String(), "cannot load") != (i > 0) {
			t.Errorf("build %d said %q", i, &s.said)
		}
		must(0, store.Pass(t.Context()))
		must(s.js.Publish(t.Context(), "$O."+snapshots.BucketName+".C.stray", []byte("as a crash leaves")))
	}
	s.expect(s.start().AsBuild(1, 1).WithStride(stride), 2)
	s.expect(s.start().AsBuild(2, 2), 3)
	s.expect(s.start().AsBuild(0, 0), 0)
	if len(s.subjects()) != 5 || s.subjects()["$O."+snapshots.BucketName+".C.stray"] != 1 {
		t.Errorf("the bucket has %v", s.subjects())
	}
}

func TestASnapshotLeavesTheLastRoomToTheLog(t *testing.T) {
	s := newSite(t, "ada")
	full := &diskspace.Gauge{Reserve: 2, Probe: func(context.Context) (unit.Bytes, error) { return 0, nil }}
	once, cancel := context.WithCancel(t.Context())
	cancel()
	full.Watch(once, natstest.Logger(t))
	store := s.newStore(full)
	store.Keep(t.Context(), kind, func() snapshot.State { return &roll{} })
	must(0, store.Pass(t.Context()))
	s.expect(store, 0)
}

type unfit struct{ roll }

func (*unfit) MarshalBinary() ([]byte, error) { return nil, errors.New("it is too large") }

func TestAStateThatCannotBeStoredHindersNoOther(t *testing.T) {
	s := newSite(t, "ada")
	store := s.start()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	store.Keep(ctx, snapshot.Kind{Name: "unfit"}, func() snapshot.State { return &unfit{} })
	must(0, store.Pass(ctx))
	must(0, store.Pass(ctx))
	s.expect(store, 1)
	if strings.Count(s.said.String(), "too large") != 1 {
		t.Errorf("the store said:\n%s", &s.said)
	}
}
