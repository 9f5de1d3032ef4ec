package events

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sync"
	"time"
)

const (
	maxWriters = 1000
	// Of each commit a Verifier remembers the hash, and the time in seconds and nanoseconds.
	traceSize = sha256.Size + 8 + 4
	// recentCommits stay in memory. Writers lag by a handful, so Spill is seldom read.
	recentCommits = 1 << 16
)

var writerName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`) })

// A Verifier checks the hash chains of a log that it is shown from the start: that each commit
// follows its writer's previous one, and that what it claims to have read is there. Nothing in a log
// vouches for its newest commits; only a Head that was kept elsewhere can.
// The zero Verifier is ready to use.
type Verifier struct {
	// Spill, an empty file, takes what is remembered of older commits. Without it, memory grows by
	// 44 bytes for each commit.
	Spill interface {
		io.ReaderAt
		io.WriterAt
	}

	head    logHash
	writers map[string]link
	spilled Position
	traces  []byte // of the commits after those spilled
}

type link struct {
	Mark
	epoch uint64
	time  time.Time
}

// Head returns the last position verified, with a hash of all the commits up to it, in their order.
func (v *Verifier) Head() Mark { return v.head.mark() }

// Writers returns the last commit of each writer.
func (v *Verifier) Writers() map[string]Mark {
	marks := make(map[string]Mark, len(v.writers))
	for name, last := range v.writers {
		marks[name] = last.Mark
	}
	return marks
}

// Verify checks that the entry follows from those before it.
func (v *Verifier) Verify(e Entry) error {
	if v.writers == nil {
		v.writers = map[string]link{}
	}
	writer, at := e.Commit.GetWriter(), e.Time()
	previous, known := v.writers[writer]
	switch {
	case e.Position != v.head.position+1:
		return fmt.Errorf("commit %d follows commit %d", e.Position, v.head.position)
	case !known && !writerName().MatchString(writer):
		return fmt.Errorf("commit %d is by %.80q, which is no writer's name", e.Position, writer)
	case !known && len(v.writers) == maxWriters:
		return fmt.Errorf("commit %d brings the log to more than %d writers", e.Position, maxWriters)
	}
	if err := errors.Join(previous.precedes(e, at), v.checkRead(e, at)); err != nil {
		return fmt.Errorf("commit %d, by %s: %w", e.Position, writer, err)
	}
	v.head.add(e.Hash)
	v.writers[writer] = link{Mark: e.Mark, epoch: e.Commit.GetEpoch(), time: at}
	return v.remember(e.Hash, at)
}

func (previous link) precedes(e Entry, at time.Time) error {
	switch epoch, chains := e.Commit.GetEpoch(), bytes.Equal(e.Commit.GetPreviousHash(), previous.Hash); {
	case !chains && previous.Position == 0:
		return errors.New("it chains to an earlier commit of its writer, and there is none")
	case !chains:
		return fmt.Errorf("it does not chain to its writer's previous commit, %d", previous.Position)
	case epoch < previous.epoch:
		return fmt.Errorf("its epoch %d comes after epoch %d", epoch, previous.epoch)
	case at.Before(previous.time):
		return fmt.Errorf("it is dated before its writer's previous commit, %d", previous.Position)
	}
	return nil
}

func (v *Verifier) checkRead(e Entry, at time.Time) error {
	position := Position(e.Commit.GetReadPosition())
	if position >= e.Position {
		return fmt.Errorf("it claims to have read commit %d", position)
	}
	switch hash, readAt, err := v.recall(position); {
	case err != nil:
		return err
	case !bytes.Equal(e.Commit.GetReadHash(), hash):
		return fmt.Errorf("commit %d is not what it read there", position)
	case at.Before(readAt):
		return fmt.Errorf("it is dated before commit %d, which it had read", position)
	}
	return nil
}

func (v *Verifier) remember(hash []byte, at time.Time) error {
	v.traces = append(v.traces, hash...)
	v.traces = binary.BigEndian.AppendUint64(v.traces, uint64(at.Unix()))
	v.traces = binary.BigEndian.AppendUint32(v.traces, uint32(at.Nanosecond()))
	const half = recentCommits * traceSize
	if v.Spill == nil || len(v.traces) < 2*half {
		return nil
	}
	if _, err := v.Spill.WriteAt(v.traces[:half], int64(v.spilled)*traceSize); err != nil {
		return fmt.Errorf("set aside the hashes of older commits: %w", err)
	}
	v.traces, v.spilled = append(v.traces[:0], v.traces[half:]...), v.spilled+recentCommits
	return nil
}

func (v *Verifier) recall(position Position) (hash []byte, at time.Time, err error) {
	var trace []byte
	switch {
	case position == 0:
		return nil, time.Time{}, nil
	case position > v.spilled:
		trace = v.traces[(position-v.spilled-1)*traceSize:]
	default:
		trace = make([]byte, traceSize)
		if _, err := v.Spill.ReadAt(trace, int64(position-1)*traceSize); err != nil {
			return nil, time.Time{}, fmt.Errorf("look up the hash of commit %d: %w", position, err)
		}
	}
	hash, seconds, nanoseconds := trace[:sha256.Size], trace[sha256.Size:], trace[sha256.Size+8:]
	return hash, time.Unix(int64(binary.BigEndian.Uint64(seconds)), int64(binary.BigEndian.Uint32(nanoseconds))), nil
}

// A logHash covers every commit up to a position, and their order, which no commit's own hash does.
type logHash struct {
	position Position
	sum      [sha256.Size]byte
}

func (h *logHash) add(commitHash []byte) {
	var both [2 * sha256.Size]byte
	copy(both[:], h.sum[:])
	copy(both[sha256.Size:], commitHash)
	h.position, h.sum = h.position+1, sha256.Sum256(both[:])
}

func (h logHash) mark() Mark { return Mark{Position: h.position, Hash: h.sum[:]} }
