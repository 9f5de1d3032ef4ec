package salvage

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery/warehouse"
)

// A Survey is what has been lost of a log.
type Survey struct {
	// Lost are the commits that are missing, or have been replaced by others.
	Lost []event.Range

	missing       []event.Range
	last          uint64 // the highest position that the log is known to have had
	lastJob       work.JobID
	lastInvoice   invoice.Number
	fromLedger    bool   // whether the ledger has rows of this very log
	ledgerThrough uint64 // the last position that it has of this log
}

// Examine compares the commits that are left with the evidence of what there was.
func Examine(ctx context.Context, remains Remains) (*Survey, error) {
	s := &Survey{lastJob: remains.Mark.LastJob, lastInvoice: remains.Mark.LastInvoice}
	ledger, err := readLedger(ctx, remains.Ledger)
	if err != nil {
		return nil, err
	}
	var repairedAt time.Time
	var replaced []event.Range
	s.fromLedger = ledger.Position > 0
	for m, err := range remains.Commits {
		if err != nil {
			return nil, err
		}
		entry, err := events.Decode(events.Position(m.Sequence), m.Data)
		if errors.Is(err, events.ErrNewerFormat) {
			return nil, err
		} else if err != nil {
			continue // it counts as missing
		}
		s.reach(m.Sequence-1, true)
		s.reach(m.Sequence, false)
		if slices.ContainsFunc(entry.Commit.GetEvents(), func(e *ebbv1.Event) bool {
			return e.GetLogRepaired() != nil
		}) {
			repairedAt = entry.Time()
		}
		differs := func(seen events.Mark) bool {
			return seen.Position == entry.Position && len(seen.Hash) > 0 && !bytes.Equal(seen.Hash, entry.Hash)
		}
		if differs(remains.Mark.Mark) || differs(ledger.Mark) {
			replaced = append(replaced, event.Range{First: m.Sequence, Last: m.Sequence})
			s.fromLedger = s.fromLedger && !differs(ledger.Mark)
		}
	}
	if ledger.latest.Before(repairedAt) { // an earlier restore or repair has dealt with it
		s.fromLedger = false
		replaced = slices.DeleteFunc(replaced, func(r event.Range) bool { return r.First == uint64(ledger.Position) })
	}
	s.reach(uint64(remains.Mark.Position), true)
	if s.fromLedger {
		s.ledgerThrough = uint64(ledger.Position)
		s.reach(s.ledgerThrough, true)
	}
	s.lastJob, s.lastInvoice = max(s.lastJob, ledger.lastJob), max(s.lastInvoice, ledger.lastInvoice)
	s.Lost = slices.Concat(s.missing, replaced)
	return s, nil
}

// reach says that the log had all positions up to one, and whether those that are new here are missing.
func (s *Survey) reach(position uint64, missing bool) {
	if position <= s.last {
		return
	}
	if n := len(s.missing) - 1; missing && n >= 0 && s.missing[n].Last == s.last {
		s.missing[n].Last = position
	} else if missing {
		s.missing = append(s.missing, event.Range{First: s.last + 1, Last: position})
	}
	s.last = position
}

func (s *Survey) firstLost() uint64 {
	if len(s.missing) == 0 {
		return s.last + 1
	}
	return s.missing[0].First
}

type ledgerExtent struct {
	events.Mark
	latest      time.Time
	lastJob     work.JobID
	lastInvoice invoice.Number
}

func readLedger(ctx context.Context, w *warehouse.Warehouse) (l ledgerExtent, err error) {
	if w == nil {
		return l, nil
	}
	if l.Mark, err = w.Watermark(ctx); err != nil {
		return l, err
	}
	if l.latest, err = w.Latest(ctx); err != nil {
		return l, err
	}
	l.lastJob, l.lastInvoice, err = w.Highest(ctx)
	return l, err
}

// A commit is what is known of one position of the damaged log.
type commit struct {
	event.Commit
	// entry and data are those of a commit that is intact. Of a lost one, Events are what the ledger has.
	entry events.Entry
	data  []byte
}

func (c commit) lost() bool { return c.data == nil }

// commits yields one for every position.
func (s *Survey) commits(ctx context.Context, remains Remains) iter.Seq2[commit, error] {
	return func(yield func(commit, error) bool) {
		next := uint64(1)
		for m, err := range remains.Commits {
			if err != nil {
				yield(commit{}, err)
				return
			}
			c := commit{data: m.Data}
			if c.entry, err = events.Decode(events.Position(m.Sequence), m.Data); err != nil {
				continue
			}
			c.Commit, err = codec.DecodeCommit(c.entry)
			if !s.fill(ctx, remains, next, m.Sequence-1, yield) || !yield(c, err) {
				return
			}
			next = m.Sequence + 1
		}
		s.fill(ctx, remains, next, s.last, yield)
	}
}

// ledgerStretch is how many commits are asked of the ledger at once.
const ledgerStretch = 10_000

// fill yields the lost commits from first to last, and reports whether to go on.
func (s *Survey) fill(ctx context.Context, remains Remains, first, last uint64, yield func(commit, error) bool) bool {
	var known []event.Commit
	for position := first; position <= last; position++ {
		var err error
		if s.fromLedger && (position-first)%ledgerStretch == 0 {
			known, err = remains.Ledger.Remains(ctx, events.Position(position),
				events.Position(min(last, position+ledgerStretch-1)))
		}
		c := commit{Commit: event.Commit{Position: position}}
		if len(known) > 0 && known[0].Position == position {
			c.Commit, known = known[0], known[1:]
		}
		if !yield(c, err) {
			return false
		}
	}
	return true
}
