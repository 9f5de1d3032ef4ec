// Package snapshottest checks that a service loses nothing when it is restored from a snapshot.
package snapshottest

import (
	"bytes"
	"encoding"
	"reflect"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/input/clusterfile"
)

// A Service folds the log and has snapshots.
type Service interface {
	event.Folder
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

// A History is a log that a test writes.
type History struct {
	Now     time.Time
	commits []event.Commit
}

// Add commits some events after a time has passed.
func (h *History) Add(after time.Duration, events ...event.Event) {
	h.Now = h.Now.Add(after)
	h.commits = append(h.commits, event.Commit{Position: uint64(len(h.commits) + 1), Time: h.Now, Events: events})
}

// Fold applies the whole history to a service.
func (h *History) Fold(t *testing.T, s event.Folder) {
	t.Helper()
	fold(t, s, h.commits)
}

// fold passes each event through its protobuf form, as the log does.
func fold(t *testing.T, s event.Folder, commits []event.Commit) {
	t.Helper()
	for _, commit := range commits {
		for _, e := range commit.Events {
			stored, err := codec.DecodeEvent(codec.EncodeEvent(e))
			if err == nil {
				err = s.Apply(commit.Time, stored)
			}
			if err != nil {
				t.Fatalf("commit %d: %v", commit.Position, err)
			}
		}
	}
}

// Check takes a snapshot after each commit of a history, and restores a service from it. At once, and again after
// the rest of the history, that service must equal one that folded it all, and must decide the same events.
// Unexported fields are compared too, unless an option ignores them.
func Check[S Service](
	t *testing.T, h *History, fresh func() S, decide func(S, time.Time) []event.Event, options ...cmp.Option,
) {
	t.Helper()
	options = append(options, cmp.Exporter(func(reflect.Type) bool { return true }), cmpopts.EquateEmpty(),
		cmp.Comparer(func(a, b *time.Location) bool { return a.String() == b.String() }))
	decisions := 0
	for taken := range len(h.commits) + 1 {
		for _, end := range []int{taken, len(h.commits)} {
			want, got := fresh(), fresh()
			fold(t, want, h.commits[:taken])
			restore(t, got, want)
			fold(t, want, h.commits[taken:end])
			fold(t, got, h.commits[taken:end])
			if diff := cmp.Diff(want, got, options...); diff != "" {
				t.Fatalf("restored at commit %d, the state differs at commit %d:\n%s", taken, end, diff)
			}
			now := h.commits[max(0, end-1)].Time
			decided := decide(want, now)
			if diff := cmp.Diff(decided, decide(got, now), options...); diff != "" {
				t.Fatalf("restored at commit %d, it decides otherwise at commit %d:\n%s", taken, end, diff)
			}
			decisions += len(decided)
		}
	}
	if decisions == 0 {
		t.Error("the service decided nothing, so no decisions were compared")
	}
}

func restore(t *testing.T, into, from Service) {
	t.Helper()
	data, err := from.MarshalBinary()
	if err == nil {
		err = into.UnmarshalBinary(data)
	}
	if err != nil {
		t.Fatal(err)
	}
	if again, err := into.MarshalBinary(); err != nil || !bytes.Equal(again, data) {
		t.Fatalf("the restored service has a different snapshot (%v)", err)
	}
}

// Config returns the event that applies a cluster.yaml. Its budgets are numbered from 1.
func Config(t *testing.T, document string) event.ConfigApplied {
	t.Helper()
	c, err := clusterfile.Parse([]byte(document))
	if err != nil {
		t.Fatal(err)
	}
	c.Budgets = c.Budgets.Identify(nil, 0)
	return event.ConfigApplied{Config: c}
}
