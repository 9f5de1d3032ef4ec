package workerdir_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/ebb-scheduler/ebb/services/agent/internal/workerdir"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

func TestOutputKeepsItsHeadAndARollingTail(t *testing.T) {
	dir := workerdir.Dir(t.TempDir())
	writer, err := dir.CreateOutput()
	if err != nil {
		t.Fatal(err)
	}
	all := bytes.Repeat([]byte("a line of 19 bytes\n"), 3_000_000)
	_, _ = writer.Write(all)

	var read, gaps int64
	for from := int64(0); from < int64(len(all)); {
		data, offset, err := dir.ReadOutput(from, 1_000_000)
		if err != nil || len(data) == 0 || !bytes.HasPrefix(all[offset:], data) {
			t.Fatalf("from %d it read %d wrong bytes at %d: %v", from, len(data), offset, err)
		}
		if offset != from {
			gaps++
		}
		from, read = offset+int64(len(data)), read+int64(len(data))
	}
	var kept int64
	entries, _ := os.ReadDir(string(dir))
	for _, entry := range entries {
		info, _ := entry.Info()
		kept += info.Size()
	}
	if gaps != 1 || read != kept || kept < work.OutputHead+work.OutputTail || kept > work.OutputHead+2*work.OutputTail {
		t.Errorf("it keeps %d bytes, of which %d can be read, with %d gaps", kept, read, gaps)
	}
}
