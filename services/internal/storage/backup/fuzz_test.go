package backup_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/storage/backup"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/fuzztest"
)

// The targets for exports are here because package events cannot import fuzztest.

var (
	commits  = chain("n1", "n2", "n3")
	messages = map[string][]backup.Message{
		backup.Variables: {{Subject: "env.1", Data: []byte("A=1")}, {Subject: "env.2", Data: []byte("B=2")}},
		backup.Secrets:   {{Subject: "hook", Data: []byte("key")}},
		backup.Output:    {{Subject: "output.1", Data: []byte("step 1\n")}},
	}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// chain returns the commits of a valid log, one for each node.
func chain(nodes ...string) (stored []string) {
	var previous events.Mark
	for _, node := range nodes {
		data := must(proto.Marshal(&ebbv1.Commit{
			Writer: "placement", Epoch: 1, PreviousHash: previous.Hash,
			ReadPosition: uint64(previous.Position), ReadHash: previous.Hash,
			Events: []*ebbv1.Event{{Kind: &ebbv1.Event_NodeReturned{NodeReturned: &ebbv1.NodeReturned{Node: node}}}},
		}))
		stored, previous = append(stored, string(data)), must(events.Decode(previous.Position+1, data)).Mark
	}
	return stored
}

func export(tb testing.TB, stored []string) string {
	var file strings.Builder
	w := events.NewExportWriter(&file)
	for _, commit := range stored {
		if err := w.Write([]byte(commit)); err != nil {
			tb.Fatal(err)
		}
	}
	must(w.Finish())
	return file.String()
}

// archive returns a backup of the commits and the messages. It has no timestamps, so it is the same on every run.
func archive(tb testing.TB) string {
	var dated, undated bytes.Buffer
	if err := backup.Assemble(&dated, strings.NewReader(export(tb, commits)), func(name string) backup.Messages {
		return func(yield func(backup.Message, error) bool) {
			for _, m := range messages[name] {
				if !yield(m, nil) {
					return
				}
			}
		}
	}); err != nil {
		tb.Fatal(err)
	}
	w := zip.NewWriter(&undated)
	for _, entry := range must(zip.NewReader(bytes.NewReader(dated.Bytes()), int64(dated.Len()))).File {
		must(io.Copy(must(w.CreateHeader(&zip.FileHeader{Name: entry.Name, Method: entry.Method})), must(entry.Open())))
	}
	if err := w.Close(); err != nil {
		tb.Fatal(err)
	}
	return undated.String()
}

// limitAllocation allows for buffers, for decoded commits, and for one record that claims the largest size
// and turns out to be cut short.
func limitAllocation(t *testing.T, input string) {
	fuzztest.LimitAllocation(t, 4<<20+200*len(input)+events.MaxCommitSize)
}

// readPrefix reads an export, which must yield only the original commits, in their order.
func readPrefix(t *testing.T, r io.Reader) (read []string, _ error) {
	t.Helper()
	for record, err := range events.ReadRecords(r) {
		if err != nil {
			return read, err
		}
		read = append(read, string(record.Data))
		if len(read) > len(commits) || !slices.Equal(read, commits[:len(read)]) ||
			record.Position != events.Position(len(read)) {
			t.Fatalf("commit %d is %q, which was not exported there", record.Position, record.Data)
		}
	}
	return read, nil
}

func FuzzExport(f *testing.F) {
	fuzztest.Seed(f, export(f, commits), export(f, commits[:1]))
	f.Fuzz(func(t *testing.T, file string) {
		limitAllocation(t, file)
		read, err := readPrefix(t, strings.NewReader(file))
		if !fuzztest.Refused(t, err) && export(t, read) != file {
			t.Errorf("a changed export of %d commits is accepted", len(read))
		}
	})
}

// FuzzExportedCommit gives a mutated commit the right hash, so that it reaches the decoder and the verifier.
func FuzzExportedCommit(f *testing.F) {
	fuzztest.Seed(f, commits...)
	f.Fuzz(func(t *testing.T, commit string) {
		if commit == "" {
			t.Skip("an export cannot hold an empty commit")
		}
		limitAllocation(t, commit)
		stored := []string{commits[0], commit, commits[2]}
		var verifier events.Verifier
		for record, err := range events.ReadRecords(strings.NewReader(export(t, stored))) {
			if err == nil {
				err = verifier.Verify(record.Entry)
			}
			if fuzztest.Refused(t, err) {
				if commit == commits[1] || verifier.Head().Position == 0 {
					t.Errorf("an original commit is refused: %v", err)
				}
				return
			}
		}
		if !slices.Equal(stored, commits) {
			t.Errorf("the log passes verification with %q in place of its second commit", commit)
		}
	})
}

// withHighByte changes the most significant byte of a four-byte field in an entry's record in the ZIP directory.
func withHighByte(file, entry string, field int) string {
	const nameOffset = 46
	changed := []byte(file)
	changed[strings.LastIndex(file, entry)-nameOffset+field+3] = 0x10
	return string(changed)
}

func FuzzBackup(f *testing.F) {
	const sizeField, offsetField = 24, 42
	original := archive(f)
	fuzztest.Seed(f, original)
	f.Add(withHighByte(original, "version", sizeField))
	f.Add(withHighByte(original, "streams/"+backup.Secrets, offsetField))
	path := filepath.Join(f.TempDir(), "backup")
	f.Fuzz(func(t *testing.T, content string) {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		file := must(os.Open(path))
		defer file.Close()
		limitAllocation(t, content)
		if err := checkBackup(t, file); fuzztest.Refused(t, err) && content == original {
			t.Errorf("the original is refused: %v", err)
		}
	})
}

// checkBackup reads a file as a restore does. Unless there is an error, the file must hold all that was saved.
func checkBackup(t *testing.T, file *os.File) error {
	saved, err := backup.Open(file)
	if err != nil {
		return err
	}
	if !saved.Complete() {
		return errors.New("the file is not an archive")
	}
	if err := saved.CheckStreams(); err != nil {
		return err
	}
	log, err := saved.Log()
	if err != nil {
		return err
	}
	read, err := readPrefix(t, log)
	if err != nil {
		return err
	}
	if len(read) != len(commits) {
		t.Errorf("the backup is accepted with %d of %d commits", len(read), len(commits))
	}
	for name, want := range messages {
		var got []backup.Message
		for m, err := range saved.Stream(name) {
			got = append(got, must(m, err))
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("the backup is accepted with %v in %s, want %v", got, name, want)
		}
	}
	return nil
}
