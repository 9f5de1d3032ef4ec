package snapshot_test

import (
	"bytes"
	"context"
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

// start returns the store of a new process.
func (s *site) start(build string) *snapshot.Store {
	store := snapshot.NewStore(s.conn, s.log, 1, nil, slog.New(slog.NewTextHandler(&s.said, nil))).AsBuild(build,
		stride)
	store.Keep(s.Context(), kind, func() snapshot.State { return &roll{} })
	return store
}

// expect loads a snapshot, which must have the first so many names.
func (s *site) expect(store *snapshot.Store, names int) {
	s.Helper()
	r, point := snapshot.Load(s.Context(), store, kind, func() (*roll, snapshot.State) {
		r := &roll{}
		return r, r
	})
	if !slices.Equal(r.names, s.names[:names]) {
		s.Fatalf("the snapshot has %d names, want %d; the store said:\n%s", len(r.names), names, &s.said)
	}
	if names == 0 && point.Position != 0 ||
		names > 0 && (point.Position != events.Position(names+1) || !point.Latest.Equal(noon)) {
		s.Fatalf("the snapshot of %d names is at %+v", names, point)
	}
}

func (s *site) stream() jetstream.Stream {
	return must(s.js.Stream(s.Context(), "OBJ_"+snapshot.Bucket))
}

func (s *site) subjects() map[string]uint64 {
	return must(s.stream().Info(s.Context(), jetstream.WithSubjectFilter(">"))).State.Subjects
}

func TestSnapshotsAreTakenAStrideApart(t *testing.T) {
	s := newSite(t, "ada", "bob")
	store := s.start("one")
	s.expect(store, 0)
	must(0, store.Pass(t.Context()))
	s.expect(store, 2)

	s.add("cy")
	must(0, store.Pass(t.Context()))
	must(0, s.start("one").Pass(t.Context()))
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
	leader := snapshot.NewStore(s.conn, s.log, 1, nil, natstest.Logger(t)).AsBuild("one", stride)
	leader.Keep(t.Context(), kind, func() snapshot.State { return &roll{} }).PreferStandby()
	must(0, leader.Pass(t.Context()))

	s.add(strings.Repeat("b", stride))
	must(0, leader.Pass(t.Context()))
	s.expect(leader, 1)
	must(0, s.start("one").Pass(t.Context()))
	s.add(strings.Repeat("c", stride))
	must(0, leader.Pass(t.Context()))
	s.expect(leader, 2)

	s.add(strings.Repeat("d", stride)) // and the standby is gone
	must(0, leader.Pass(t.Context()))
	s.expect(leader, 4)
}

func TestTheFirstProcessOfABuildLeavesASnapshotOfALongLog(t *testing.T) {
	s := newSite(t, "ada", strings.Repeat("b", stride))
	s.expect(s.start("old"), 2)
	s.add("cy")
	s.expect(s.start("new"), 3)
	s.add("di")
	s.expect(s.start("new"), 3)
	s.expect(s.start("old"), 2)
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
			store := snapshot.NewStore(s.conn, s.log, 1, nil, natstest.Logger(t))
			store.AsBuild("one", stride).Keep(t.Context(), kind, func() snapshot.State { return &roll{} })
			passes.Go(func() { must(0, store.Pass(t.Context())) })
		}
		passes.Wait()
		s.expect(s.start("one"), round+1)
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
	chunks := func(o *jetstream.ObjectInfo) string { return "$O." + snapshot.Bucket + ".C." + o.NUID }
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
			must(0, other.start("one").Pass(s.Context()))
			must(bucket.Put(s.Context(), o.ObjectMeta,
				must(must(other.js.ObjectStore(s.Context(), snapshot.Bucket)).Get(s.Context(), o.Name))))
		}
	}
	for name, d := range map[string]damage{
		"deleted": {"", func(s *site, bucket jetstream.ObjectStore, o *jetstream.ObjectInfo) {
			must(0, bucket.Delete(s.Context(), o.Name))
		}},
		"its bucket deleted": {"", func(s *site, _ jetstream.ObjectStore, _ *jetstream.ObjectInfo) {
			must(0, s.js.DeleteObjectStore(s.Context(), snapshot.Bucket))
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
			must(0, s.start("one").Pass(t.Context()))
			bucket := must(s.js.ObjectStore(t.Context(), snapshot.Bucket))
			d.do(s, bucket, must(bucket.List(t.Context()))[0])

			store := s.start("one").AsBuild("one", 1<<20).Impatient() // to it the log is short, so loading takes none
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

func TestEachBuildTrustsOnlyItsOwnAndTwoAreKept(t *testing.T) {
	s := newSite(t)
	for i := range 3 {
		s.add(fmt.Sprint("user", i))
		store := s.start(fmt.Sprint("build", i)).Impatient()
		s.expect(store, 0)
		if strings.Contains(s.said.String(), "another build") != (i > 0) {
			t.Errorf("build %d said %q", i, &s.said)
		}
		must(0, store.Pass(t.Context()))
		must(s.js.Publish(t.Context(), "$O."+snapshot.Bucket+".C.stray", []byte("as a crash leaves")))
	}
	s.expect(s.start("build1"), 2)
	s.expect(s.start("build2"), 3)
	s.expect(s.start("build0"), 0)
	if len(s.subjects()) != 5 || s.subjects()["$O."+snapshot.Bucket+".C.stray"] != 1 {
		t.Errorf("the bucket has %v", s.subjects())
	}
}

func TestASnapshotLeavesTheLastRoomToTheLog(t *testing.T) {
	s := newSite(t, "ada")
	full := &diskspace.Gauge{Reserve: 2, Probe: func(context.Context) (unit.Bytes, error) { return 0, nil }}
	once, cancel := context.WithCancel(t.Context())
	cancel()
	full.Watch(once, natstest.Logger(t))
	store := snapshot.NewStore(s.conn, s.log, 1, full, natstest.Logger(t))
	store.Keep(t.Context(), kind, func() snapshot.State { return &roll{} })
	must(0, store.Pass(t.Context()))
	s.expect(store, 0)
}

type unfit struct {
	roll
	_ chan int
}

func TestAStateThatCannotBeStoredHindersNoOther(t *testing.T) {
	s := newSite(t, "ada")
	store := s.start("one")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	store.Keep(ctx, snapshot.Kind{Name: "unfit"}, func() snapshot.State { return &unfit{} })
	must(0, store.Pass(ctx))
	must(0, store.Pass(ctx))
	s.expect(store, 1)
	if strings.Count(s.said.String(), "chan int") != 1 {
		t.Errorf("the store said:\n%s", &s.said)
	}
}
