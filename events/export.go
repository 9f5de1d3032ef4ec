package events

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"runtime"
	"strings"
)

// An export is one line that names its version, a record for each commit, and an empty record.
// A record is a length in four bytes, the commit as stored, and the hash of the log up to there.
const (
	exportPrefix = "ebb log export "
	exportHeader = exportPrefix + "1\n"

	exportBuffer = 256 << 10
	// Commits are decoded in runs of about this many bytes, on up to so many cores.
	runSize     = 64 << 10
	maxDecoders = 8
)

// Export writes the log as it stands, and returns its head as a Verifier would. It does not judge
// the commits, so that a log that is at fault can still be saved.
func (l *Log) Export(ctx context.Context, w io.Writer) (Mark, error) {
	head, err := l.Head(ctx)
	if err != nil {
		return Mark{}, err
	}
	return l.ExportThrough(ctx, head, w)
}

// ExportThrough is Export for the log as it stood at a position.
func (l *Log) ExportThrough(ctx context.Context, head Position, w io.Writer) (Mark, error) {
	commits := &cursor{log: l, next: 1}
	defer commits.close()
	out := NewExportWriter(w)
	for commits.next <= head {
		data, err := commits.read(ctx)
		if ctx.Err() != nil {
			return Mark{}, ctx.Err()
		}
		if err == nil {
			err = out.Write(data)
		}
		if err != nil {
			return Mark{}, err
		}
	}
	return out.Finish()
}

// An ExportWriter makes an export of commits as they are stored.
type ExportWriter struct {
	w       io.Writer
	hash    logHash
	pending []byte
}

// NewExportWriter returns the writer of an export that has no commit yet.
func NewExportWriter(w io.Writer) *ExportWriter {
	return &ExportWriter{w: w, pending: append(make([]byte, 0, 2*exportBuffer), exportHeader...)}
}

// Write adds the next commit.
func (e *ExportWriter) Write(commit []byte) error {
	if len(commit) == 0 {
		return fmt.Errorf("commit %d is empty", e.hash.position+1)
	}
	sum := sha256.Sum256(commit)
	e.hash.add(sum[:])
	e.pending = appendRecord(e.pending, commit, e.hash)
	if len(e.pending) < exportBuffer {
		return nil
	}
	_, err := e.w.Write(e.pending)
	e.pending = e.pending[:0]
	return err
}

// Finish ends the export, and returns its head as a Verifier would.
func (e *ExportWriter) Finish() (Mark, error) {
	_, err := e.w.Write(appendRecord(e.pending, nil, e.hash))
	return e.hash.mark(), err
}

func appendRecord(out, data []byte, hash logHash) []byte {
	out = binary.BigEndian.AppendUint32(out, uint32(len(data)))
	return append(append(out, data...), hash.sum[:]...)
}

// ReadExport yields the commits of an export in order, and ends with an error if the file is damaged
// or cut short. Anyone can write a well-formed file, so show the entries to a Verifier.
func ReadExport(r io.Reader) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for record, err := range ReadRecords(r) {
			if !yield(record.Entry, err) {
				return
			}
		}
	}
}

// A Record is a commit of an export, with its bytes as they were stored.
type Record struct {
	Entry
	Data []byte
}

// A run is some consecutive records, which are decoded while the next are read.
type run struct {
	records []Record
	err     error // what follows the records: io.EOF at the proper end
	decoded chan struct{}
}

// ReadRecords is ReadExport for a reader that copies commits.
func ReadRecords(r io.Reader) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		file := &exportReader{Reader: bufio.NewReaderSize(r, exportBuffer)}
		if err := file.header(); err != nil {
			yield(Record{}, err)
			return
		}
		ahead := make(chan *run, 2*min(runtime.GOMAXPROCS(0), maxDecoders))
		for {
			for file.err == nil && len(ahead) < cap(ahead) {
				next := file.run()
				go next.decode()
				ahead <- next
			}
			oldest := <-ahead
			<-oldest.decoded
			for _, record := range oldest.records {
				if !yield(record, nil) {
					return
				}
			}
			if oldest.err != nil {
				if !errors.Is(oldest.err, io.EOF) {
					yield(Record{}, oldest.err)
				}
				return
			}
		}
	}
}

func (r *run) decode() {
	defer close(r.decoded)
	for i := range r.records {
		record := &r.records[i]
		var err error
		if record.Commit, err = decodeCommit(record.Position, record.Data); err != nil {
			r.records, r.err = r.records[:i], err
			return
		}
	}
}

type exportReader struct {
	*bufio.Reader
	hash logHash
	err  error // what ended the reading
}

func (r *exportReader) header() error {
	start, err := r.Peek(len(exportHeader))
	switch {
	case string(start) == exportHeader:
		_, err = r.Discard(len(start))
		return err
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case err == nil && strings.HasPrefix(string(start), exportPrefix):
		return fmt.Errorf("the export was %w", ErrNewerFormat)
	}
	return errors.New("it is not an export of an Ebb log")
}

func (r *exportReader) run() *run {
	next := &run{decoded: make(chan struct{})}
	for size := 0; size < runSize; {
		record, err := r.record()
		if err != nil {
			r.err, next.err = err, err
			break
		}
		next.records, size = append(next.records, record), size+len(record.Data)
	}
	return next
}

func (r *exportReader) record() (Record, error) {
	var length [4]byte
	if err := r.fill(length[:]); err != nil {
		return Record{}, err
	}
	at, size := r.hash.position+1, binary.BigEndian.Uint32(length[:])
	if size > MaxCommitSize {
		return Record{}, fmt.Errorf("commit %d claims to have %d bytes, more than any commit may", at, size)
	}
	body := make([]byte, size+sha256.Size)
	if err := r.fill(body); err != nil {
		return Record{}, err
	}
	data, stated := body[:size], [sha256.Size]byte(body[size:])
	if size == 0 {
		return Record{}, r.end(stated)
	}
	mark := markOf(at, data)
	r.hash.add(mark.Hash)
	if r.hash.sum != stated {
		return Record{}, fmt.Errorf(
			"commit %d is not the one that was exported there: it has been changed, dropped or moved", at)
	}
	return Record{Entry{Mark: mark}, data}, nil
}

// end returns io.EOF if the closing record is that of the commits before it, and is the last.
func (r *exportReader) end(stated [sha256.Size]byte) error {
	if stated != r.hash.sum {
		return fmt.Errorf("the export ends after commit %d, but that is not the last that was exported",
			r.hash.position)
	}
	if _, err := r.ReadByte(); err != nil {
		return err
	}
	return fmt.Errorf("the export goes on past its end, after commit %d", r.hash.position)
}

func (r *exportReader) fill(buffer []byte) error {
	_, err := io.ReadFull(r, buffer)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the export is cut short after commit %d", r.hash.position)
	}
	return err
}
