package events_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

const header = "ebb log export 1\n"

// exportOf exports a log of two writers, one of which has made some commits beyond its first.
func exportOf(t *testing.T, commits int, decided []*ebbv1.Event) ([]byte, events.Mark) {
	t.Helper()
	log := newLog(t)
	must(log.Lead(t.Context(), "billing", noon, events.Mark{}))
	w := must(log.Lead(t.Context(), "placement", noon, events.Mark{}))
	for range commits {
		if err := w.Append(t.Context(), noon, events.Mark{}, decided); err != nil {
			t.Fatal(err)
		}
	}
	var file bytes.Buffer
	head := must(log.Export(t.Context(), &file))
	return file.Bytes(), head
}

func verify(file []byte) (events.Mark, error) {
	var verifier events.Verifier
	for entry, err := range events.ReadExport(bytes.NewReader(file)) {
		if err == nil {
			err = verifier.Verify(entry)
		}
		if err != nil {
			return events.Mark{}, err
		}
	}
	return verifier.Head(), nil
}

func TestARestoredLogIsTheSameAndCanBeLed(t *testing.T) {
	large := []*ebbv1.Event{
		{
			Kind: &ebbv1.Event_NodeReturned{
				NodeReturned: &ebbv1.NodeReturned{Node: strings.Repeat("n", events.MaxCommitSize-4096)},
			},
		},
	}
	for commits, decided := range map[int][]*ebbv1.Event{600: slices.Repeat(requeued(1), 100), 2: large} {
		file, head := exportOf(t, commits, decided)
		if verified := must(verify(file)); verified.Position != events.Position(commits+2) ||
			!bytes.Equal(verified.Hash, head.Hash) {
			t.Errorf("the export's head is %v, and the verifier's %v", head, verified)
		}
		conn := connect(t, events.MaxCommitSize)
		if err := events.Restore(t.Context(), conn, 1, bytes.NewReader(file)); err != nil {
			t.Fatal(err)
		}
		log := must(events.Open(t.Context(), conn))
		var again bytes.Buffer
		must(log.Export(t.Context(), &again))
		if !bytes.Equal(again.Bytes(), file) {
			t.Error("the restored log exports differently")
		}
		if epoch := must(log.Lead(t.Context(), "billing", noon, events.Mark{})).Epoch(); epoch != 2 {
			t.Errorf("billing leads epoch %d, want 2", epoch)
		}
	}
}

func TestEveryCutAndEveryChangedByteIsNoticed(t *testing.T) {
	file, _ := exportOf(t, 2, requeued(1))
	for i := range file {
		changed := bytes.Clone(file)
		changed[i] ^= 1
		if _, err := verify(changed); err == nil {
			t.Errorf("a change to byte %d passes", i)
		}
		if _, err := verify(file[:i]); err == nil {
			t.Errorf("the first %d bytes pass", i)
		}
	}
}

func TestDamageToAnExportIsPlaced(t *testing.T) {
	file, _ := exportOf(t, 2, requeued(1))
	pieces := [][]byte{[]byte(header)} // so that each commit is at its position
	for rest := file[len(header):]; len(rest) > 0; {
		size := 4 + binary.BigEndian.Uint32(rest) + 32
		pieces, rest = append(pieces, rest[:size]), rest[size:]
	}
	pieces = append(pieces, []byte("ebb log export 2\n"))
	for want, order := range map[string][]int{
		"commit 2 is not the one that was exported there":       {0, 1, 3, 4, 5},
		"commit 1 is not the one that was exported there":       {0, 2, 1, 3, 4, 5},
		"ends after commit 3, but that is not the last":         {0, 1, 2, 3, 5},
		"cut short after commit 4":                              {0, 1, 2, 3, 4},
		"goes on past its end, after commit 4":                  {0, 1, 2, 3, 4, 5, 4},
		"not an export":                                         {1, 2, 3, 4, 5},
		"the export was written by a newer release of Ebb; upg": {6, 1, 2, 3, 4, 5},
	} {
		var damaged []byte
		for _, i := range order {
			damaged = append(damaged, pieces[i]...)
		}
		if _, err := verify(damaged); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnInterruptedRestoreCannotBeOpenedButCanBeRepeated(t *testing.T) {
	ctx, conn := t.Context(), connect(t, events.MaxCommitSize)
	file, head := exportOf(t, 600, requeued(1))
	if err := events.Restore(ctx, conn, 1, io.LimitReader(bytes.NewReader(file), int64(len(file)/2))); err == nil {
		t.Fatal("half a file was restored")
	}
	if _, err := events.Create(ctx, conn, 1); err == nil || !strings.Contains(err.Error(), "has not finished") {
		t.Fatalf("got %v, want the half to be refused", err)
	}
	if err := events.Restore(ctx, conn, 1, bytes.NewReader(file)); err != nil {
		t.Fatal(err)
	}
	if got := must(must(events.Create(ctx, conn, 1)).Head(ctx)); got != head.Position {
		t.Errorf("the log has %d commits, want %d", got, head.Position)
	}
	if err := events.Restore(ctx, conn, 1, bytes.NewReader(file)); !errors.Is(err, events.ErrNotEmpty) {
		t.Errorf("restoring over a whole log gives %v, want ErrNotEmpty", err)
	}
}

func TestARestoreRefusesEbbsBucketsAndMindsNoOthers(t *testing.T) {
	file, _ := exportOf(t, 0, nil)
	for bucket, want := range map[string]error{
		"EBB_SECRETS": events.ErrNotEmpty, "ebb-secrets": events.ErrNotEmpty, "pebbles": nil,
	} {
		conn := connect(t, events.MaxCommitSize)
		must(must(jetstream.New(conn)).CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: bucket}))
		if err := events.Restore(t.Context(), conn, 1, bytes.NewReader(file)); !errors.Is(err, want) {
			t.Errorf("beside the bucket %s: got %v, want %v", bucket, err, want)
		}
	}
}

func TestAClaimToHaveReadIsCheckedHoweverOld(t *testing.T) {
	spill := must(os.Create(filepath.Join(t.TempDir(), "spill")))
	defer spill.Close()
	verifier := events.Verifier{Spill: spill}
	next := func(commit *ebbv1.Commit) (events.Mark, error) {
		entry := must(events.Decode(verifier.Head().Position+1, must(proto.Marshal(commit))))
		return entry.Mark, verifier.Verify(entry)
	}
	marks := []events.Mark{{}}
	for i := range 140_000 {
		marks = append(marks, must(next(&ebbv1.Commit{Writer: "placement", PreviousHash: marks[i].Hash})))
	}
	if must(spill.Stat()).Size() == 0 {
		t.Fatal("nothing was spilled")
	}
	for _, read := range []uint64{1, 65_536, 65_537, 140_000} {
		claim := &ebbv1.Commit{Writer: fmt.Sprint("reader-", read), ReadPosition: read, ReadHash: marks[read-1].Hash}
		if _, err := next(claim); err == nil {
			t.Errorf("a false claim about commit %d passes", read)
		}
		claim.ReadHash = marks[read].Hash
		if _, err := next(claim); err != nil {
			t.Error(err)
		}
	}
}
