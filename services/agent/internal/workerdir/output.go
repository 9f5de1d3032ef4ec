package workerdir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/ebb-scheduler/ebb/services/agent/internal/record"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A worker's output is kept in segments. The first holds work.OutputHead bytes, and stays. Each later one is named
// after its offset in the output, and is removed when newer segments hold work.OutputTail bytes.
const (
	segmentSize   = work.OutputTail / 2
	segmentFormat = "output.%d"
)

// Output returns the path of the first segment of the worker's standard output and standard error.
func (d Dir) Output() string { return d.file("output") }

func (d Dir) segment(offset int64) string {
	if offset == 0 {
		return d.Output()
	}
	return d.file(fmt.Sprintf(segmentFormat, offset))
}

// EndsSegment reports whether ReadOutput stops at an offset even if there is more to read.
func EndsSegment(offset int64) bool {
	return offset >= work.OutputHead && (offset-work.OutputHead)%segmentSize == 0
}

// Shipped says how much of the output the gateway has stored.
type Shipped struct{ Offset int64 }

// Shipped is absent until some output has been stored.
func (d Dir) Shipped() record.File[Shipped] { return record.File[Shipped](d.file("shipped.json")) }

// An OutputWriter keeps the first part of a worker's output and a rolling last part. It is safe for concurrent use.
type OutputWriter struct {
	dir Dir

	mu          sync.Mutex
	segment     *os.File
	offset, end int64 // of the next byte, and of the end of the segment
}

// CreateOutput starts the worker's output.
func (d Dir) CreateOutput() (*OutputWriter, error) {
	first, err := os.OpenFile(d.Output(), os.O_CREATE|os.O_WRONLY, 0o600)
	return &OutputWriter{dir: d, segment: first, end: work.OutputHead}, err
}

// Write never fails, since a job is not stopped for what it prints. It drops what a full disk does not take.
func (w *OutputWriter) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for rest := data; len(rest) > 0; {
		if w.offset == w.end && w.startSegment() != nil {
			break
		}
		n, err := w.segment.Write(rest[:min(int64(len(rest)), w.end-w.offset)])
		w.offset, rest = w.offset+int64(n), rest[n:]
		if err != nil {
			break
		}
	}
	return len(data), nil
}

func (w *OutputWriter) startSegment() error {
	if oldest := w.offset - work.OutputTail - segmentSize; oldest >= work.OutputHead {
		_ = os.Remove(w.dir.segment(oldest)) // an earlier try may have removed it
	}
	next, err := os.OpenFile(w.dir.segment(w.offset), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_ = w.segment.Close() // nothing could be done about lost output
	w.segment, w.end = next, w.offset+segmentSize
	return nil
}

// Note adds a line of Ebb's own.
func (w *OutputWriter) Note(text string) { fmt.Fprintf(w, "\n[ebb: %s]\n", text) }

// ReadOutput returns up to limit bytes of the output, and the offset at which they begin. That is later than from if
// the bytes in between are no longer kept. There is no data only at the end of what has been written.
func (d Dir) ReadOutput(from, limit int64) (data []byte, offset int64, err error) {
	starts := []int64{0}
	if from >= work.OutputHead {
		if starts, err = d.segmentStarts(); err != nil {
			return nil, from, err
		}
	}
	for _, start := range starts {
		offset = max(from, start)
		data, err = readPart(d.segment(start), offset-start, limit)
		if err != nil || len(data) > 0 {
			return data, offset, err
		}
	}
	return nil, from, nil
}

func (d Dir) segmentStarts() ([]int64, error) {
	entries, err := os.ReadDir(string(d))
	starts := []int64{0}
	for _, entry := range entries {
		var start int64
		if _, err := fmt.Sscanf(entry.Name(), segmentFormat, &start); err == nil {
			starts = append(starts, start)
		}
	}
	slices.Sort(starts)
	return starts, err
}

func readPart(path string, offset, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.NewSectionReader(file, offset, limit))
}
