package main

import (
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/snapshot"
)

var writeSnapshots = flag.Bool("write-snapshots", false, "store the snapshots of a new snapshot.Version in testdata")

// Every version's stored snapshots are of this log.
const snapshottedLog = "testdata/releases/2/export"

func storedSnapshot(version int, name string) string {
	return filepath.Join("testdata/snapshots", strconv.Itoa(version), name)
}

func TestStoredSnapshotsLoadAsThisBuildWouldHaveFoldedThem(t *testing.T) {
	t.Parallel()
	folded := emptyStates()
	export := bytes.NewReader(must(os.ReadFile(snapshottedLog)))
	for commit, err := range codec.DecodeCommits(events.ReadExport(export)) {
		must(0, err)
		for _, state := range folded {
			must(0, snapshot.Fold(state, commit))
		}
	}
	if *writeSnapshots {
		must(0, os.Mkdir(storedSnapshot(snapshot.Version, ""), 0o755)) // it fails if the version is not new
		must(0, os.WriteFile(storedSnapshot(snapshot.Version, "schema.sha256"), schemaDigest(), 0o644))
		for kind, state := range folded {
			must(0, os.WriteFile(storedSnapshot(snapshot.Version, kind), must(state.MarshalBinary()), 0o644))
		}
	}

	stored, _ := os.ReadFile(storedSnapshot(snapshot.Version, "schema.sha256"))
	if !bytes.Equal(stored, schemaDigest()) {
		t.Fatal("the log or the snapshots have new fields: raise snapshot.Version, " +
			"and run this test with -write-snapshots")
	}
	for version := snapshot.OldestVersion; version <= snapshot.Version; version++ {
		for kind, loaded := range emptyStates() {
			must(0, loaded.UnmarshalBinary(must(os.ReadFile(storedSnapshot(version, kind)))))
			if !bytes.Equal(must(loaded.MarshalBinary()), must(folded[kind].MarshalBinary())) {
				t.Errorf("version %d of %s does not load as the log now folds: raise snapshot.OldestVersion",
					version, kind)
			}
		}
	}
}

// schemaDigest covers every field that a commit or a snapshot can have.
func schemaDigest() []byte {
	fields := map[string]bool{}
	var add func(protoreflect.MessageDescriptor)
	add = func(message protoreflect.MessageDescriptor) {
		for i := range message.Fields().Len() {
			field := message.Fields().Get(i)
			line := fmt.Sprintln(field.FullName(), field.Number(), field.Kind())
			known := fields[line]
			fields[line] = true
			if !known && field.Message() != nil {
				add(field.Message())
			}
		}
	}
	add((&ebbv1.Commit{}).ProtoReflect().Descriptor())
	protoregistry.GlobalFiles.RangeFilesByPackage("ebb.snapshot.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Messages().Len() {
			add(file.Messages().Get(i))
		}
		return true
	})
	return fmt.Appendf(nil, "%x\n", sha256.Sum256([]byte(strings.Join(slices.Sorted(maps.Keys(fields)), ""))))
}
