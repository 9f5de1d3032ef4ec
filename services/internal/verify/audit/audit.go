// Package audit verifies an exported event log. It checks the framing, the hash chains and the invariants. It also
// checks that the log agrees with any heads of the log that were saved earlier.
package audit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/verify/invariant"
)

// MaxFindings is where a comparison of the ledger stops. A log is read no further than its first.
const MaxFindings = 100

// Commits pass from the chains to the invariants in batches, a few of which may wait.
const (
	batchCommits = 256
	batchEvents  = 4096
	batchesAhead = 4
)

// Verify reads an export to its end or its first fault. An error means that it could not tell.
func Verify(ctx context.Context, export io.Reader, kept []events.Mark) (*ebbv1.Verification, error) {
	spill, err := os.CreateTemp("", "ebb-verify")
	if err != nil {
		return nil, err
	}
	defer spill.Close()
	if err := os.Remove(spill.Name()); err != nil { // so that it goes however this process ends
		return nil, err
	}
	reading, stop := context.WithCancel(ctx)
	defer stop()
	from := &source{Reader: export}
	chains := &chains{verifier: events.Verifier{Spill: spill}, kept: newKeptHeads(kept)}
	batches := make(chan []event.Commit, batchesAhead)
	var broken error
	go func() {
		defer close(batches)
		broken = chains.follow(reading, from, batches)
	}()

	v := &ebbv1.Verification{}
	fault := fold(batches, v)
	stop()
	for range batches { // the reader must have let go of the export
	}
	if fault == nil {
		fault = broken
	}
	v.HeadsMatched = uint32(chains.kept.matched)
	_, local := errors.AsType[*fs.PathError](fault) // such as a full disk under the spill
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case local, from.err != nil && errors.Is(fault, from.err), errors.Is(fault, events.ErrNewerFormat):
		return nil, fault
	case fault != nil:
		v.Findings = []*ebbv1.Finding{
			{Position: v.GetCommits() + 1, Message: strings.ReplaceAll(fault.Error(), "\n", "; ")},
		}
	default:
		v.Sound, v.Heads = true, chains.heads()
	}
	return v, nil
}

// A source notes a failure to read, which is no fault of the log.
type source struct {
	io.Reader
	err error
}

func (s *source) Read(buffer []byte) (int, error) {
	n, err := s.Reader.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		s.err = err
	}
	return n, err
}

// chains is the half of the work that needs no state of the cluster.
type chains struct {
	verifier events.Verifier
	kept     *keptHeads
}

// follow passes on every commit before the first fault, since one of them may hold an earlier one.
func (c *chains) follow(ctx context.Context, export io.Reader, batches chan<- []event.Commit) error {
	var batch []event.Commit
	var size int
	defer func() { batches <- batch }()
	for entry, err := range events.ReadExport(export) {
		if err != nil {
			return err
		}
		commit, err := c.check(entry)
		if err != nil {
			return err
		}
		batch, size = append(batch, commit), size+len(commit.Events)
		if len(batch) == batchCommits || size >= batchEvents {
			batches <- batch
			batch, size = make([]event.Commit, 0, batchCommits), 0
			if ctx.Err() != nil {
				return ctx.Err()
			}
		}
	}
	return c.kept.checkEnd(c.verifier.Head().Position)
}

func (c *chains) check(entry events.Entry) (_ event.Commit, err error) {
	defer blame(uint64(entry.Position), &err)
	if err := c.verifier.Verify(entry); err != nil {
		return event.Commit{}, err
	}
	if err := c.kept.check(entry.Mark, &c.verifier); err != nil {
		return event.Commit{}, err
	}
	return codec.DecodeCommit(entry)
}

func (c *chains) heads() []*ebbv1.Head {
	heads, writers := []*ebbv1.Head{EncodeHead("", c.verifier.Head())}, c.verifier.Writers()
	for _, name := range slices.Sorted(maps.Keys(writers)) {
		heads = append(heads, EncodeHead(name, writers[name]))
	}
	return heads
}

// fold checks the invariants, and counts what passes.
func fold(batches <-chan []event.Commit, v *ebbv1.Verification) error {
	var latest time.Time
	checker := invariant.New()
	defer func() { v.EndTime, v.UnchargedAttempts = codec.EncodeTime(latest), uint64(checker.Unrated()) }()
	for batch := range batches {
		for _, commit := range batch {
			if err := check(checker, commit); err != nil {
				return err
			}
			v.Commits, v.Events, latest = commit.Position, v.GetEvents()+uint64(len(commit.Events)),
				unit.Later(latest, commit.Time)
		}
	}
	return nil
}

func check(checker *invariant.Checker, commit event.Commit) (err error) {
	defer blame(commit.Position, &err)
	return checker.Check(commit)
}

// blame turns a panic into a fault. Folding trusts what Ebb wrote, but a forged commit can hold anything.
func blame(position uint64, err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("commit %d cannot be folded: %v", position, cause)
	}
}
