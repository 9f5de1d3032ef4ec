package events_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func connect(t *testing.T, maxPayload int32) *nats.Conn {
	t.Helper()
	srv := must(server.NewServer(&server.Options{
		DontListen: true, NoSigs: true, JetStream: true, StoreDir: t.TempDir(), MaxPayload: maxPayload,
	}))
	srv.Start()
	t.Cleanup(func() { srv.Shutdown(); srv.WaitForShutdown() })
	if !srv.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	conn := must(nats.Connect("", nats.InProcessServer(srv)))
	t.Cleanup(conn.Close)
	return conn
}

func newLog(t *testing.T) *events.Log {
	t.Helper()
	return must(events.Create(t.Context(), connect(t, events.MaxCommitSize), 1))
}

func requeued(job uint64) []*ebbv1.Event {
	return []*ebbv1.Event{{Kind: &ebbv1.Event_JobRequeued{JobRequeued: &ebbv1.JobRequeued{Job: job}}}}
}

func readAll(t *testing.T, log *events.Log) (entries []events.Entry) {
	t.Helper()
	for entry, err := range log.Read(t.Context(), 0) {
		entries = append(entries, must(entry, err))
	}
	return entries
}

func TestASmallPayloadLimitIsRefusedAtStart(t *testing.T) {
	_, err := events.Create(t.Context(), connect(t, 1<<20), 1)
	if err == nil || !strings.Contains(err.Error(), "max_payload") {
		t.Fatalf("got %v, want advice on max_payload", err)
	}
}

func TestANewEpochFencesTheOldLeader(t *testing.T) {
	ctx, log := t.Context(), newLog(t)
	old := must(log.Lead(ctx, "placement", noon, events.Mark{}))
	other := must(log.Lead(ctx, "billing", noon, events.Mark{}))
	current := must(log.Lead(ctx, "placement", noon, events.Mark{}))

	if old.Epoch() != 1 || other.Epoch() != 1 || current.Epoch() != 2 {
		t.Errorf("epochs are %d, %d and %d, want 1, 1 and 2", old.Epoch(), other.Epoch(), current.Epoch())
	}
	if err := old.Append(ctx, noon, events.Mark{}, requeued(1)); !errors.Is(err, events.ErrFenced) {
		t.Errorf("the old leader got %v, want ErrFenced", err)
	}
	for _, w := range []*events.Writer{current, other} {
		if err := w.Append(ctx, noon, events.Mark{}, requeued(2)); err != nil {
			t.Error(err)
		}
	}
	if got := len(readAll(t, log)); got != 5 {
		t.Errorf("the log has %d commits, want 5", got)
	}
}

func TestFollowSeesLaterCommitsOfAnySizeAndEndsWithItsContext(t *testing.T) {
	log := newLog(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	w := must(log.Lead(ctx, "placement", noon, events.Mark{}))
	large := []*ebbv1.Event{{Kind: &ebbv1.Event_NodeReturned{
		NodeReturned: &ebbv1.NodeReturned{Node: strings.Repeat("n", events.MaxCommitSize-4096)},
	}}}

	var seen []events.Position
	for entry, err := range log.Follow(ctx, 0) {
		if errors.Is(err, context.Canceled) {
			continue
		}
		seen = append(seen, must(entry, err).Position)
		if len(seen) == 4 {
			cancel()
		} else if err := w.Append(ctx, noon, entry.Mark, large); err != nil {
			t.Fatal(err)
		}
	}
	if !slices.Equal(seen, []events.Position{1, 2, 3, 4}) {
		t.Errorf("saw %v", seen)
	}
}

func TestFollowOutlastsItsConsumerAndItsConnectionButNotAClose(t *testing.T) {
	ctx, conn := t.Context(), connect(t, events.MaxCommitSize)
	log, stream := must(events.Create(ctx, conn, 1)), must(must(jetstream.New(conn)).Stream(ctx, "EBB_LOG"))
	w := must(log.Lead(ctx, "placement", noon, events.Mark{}))
	var seen []events.Position
	for entry, err := range log.Follow(ctx, 0) {
		if errors.Is(err, nats.ErrConnectionClosed) {
			break
		}
		seen = append(seen, must(entry, err).Position)
		switch len(seen) {
		case 1:
			for name := range stream.ConsumerNames(ctx).Name() {
				must(0, stream.DeleteConsumer(ctx, name))
			}
		case 2:
			reconnected := conn.StatusChanged(nats.CONNECTED)
			must(0, conn.ForceReconnect())
			<-reconnected
		default:
			conn.Close()
			continue
		}
		must(0, w.Append(ctx, noon, entry.Mark, nil))
	}
	if !slices.Equal(seen, []events.Position{1, 2, 3}) {
		t.Errorf("saw %v", seen)
	}
}

func TestAReaderStopsAtWhatANewerReleaseWrote(t *testing.T) {
	unknown := &ebbv1.Event{}
	unknown.ProtoReflect().SetUnknown(protowire.AppendBytes(protowire.AppendTag(nil, 9999, protowire.BytesType), nil))
	for _, commit := range []*ebbv1.Commit{
		{Format: events.Format + 1},
		{Format: events.Format, Events: []*ebbv1.Event{unknown}},
	} {
		if _, err := events.Decode(1, must(proto.Marshal(commit))); !errors.Is(err, events.ErrNewerFormat) {
			t.Errorf("%v: got %v, want ErrNewerFormat", commit, err)
		}
	}
}

func TestVerifierNamesWhereALogWasAltered(t *testing.T) {
	ctx, log := t.Context(), newLog(t)
	placement := must(log.Lead(ctx, "placement", noon, events.Mark{}))
	for job := range uint64(2) {
		if err := placement.Append(ctx, noon, events.Mark{}, requeued(job+1)); err != nil {
			t.Fatal(err)
		}
	}
	must(log.Lead(ctx, "billing", noon, must(log.Get(ctx, 3)).Mark))

	rewrite := func(i int) func([]events.Entry) []events.Entry {
		return func(all []events.Entry) []events.Entry {
			all[i].Commit.Events = requeued(99)
			all[i] = must(events.Decode(all[i].Position, must(proto.Marshal(all[i].Commit))))
			return all
		}
	}
	for want, alter := range map[string]func([]events.Entry) []events.Entry{
		"": slices.Clone[[]events.Entry],
		"commit 3, by placement: it does not chain to its writer's previous commit, 2": rewrite(1),
		"commit 4, by billing: commit 3 is not what it read there":                     rewrite(2),
		"commit 3 follows commit 1":                                                    func(all []events.Entry) []events.Entry { return slices.Delete(all, 1, 2) },
	} {
		var verifier events.Verifier
		got := ""
		for _, entry := range alter(readAll(t, log)) {
			if err := verifier.Verify(entry); err != nil {
				got = err.Error()
				break
			}
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
