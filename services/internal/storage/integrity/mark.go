// Package integrity keeps Ebb from serving an event log that has lost commits which Ebb already acknowledged.
//
// Every stored commit updates a mark outside the log, which records how far the log has reached. These marks, and the
// positions that the ledger, snapshots and agents have seen, show how long the log must be.
package integrity

import (
	"context"
	"maps"
	"time"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Mark says how far a log once reached.
type Mark struct {
	events.Mark
	// RestoredAt is that of the log. A log that was restored later is not bound by the mark.
	RestoredAt time.Time
	// LastJob and LastInvoice are the highest that had been given by then, as far as the mark's writer saw.
	LastJob     work.JobID
	LastInvoice invoice.Number
	// Streams has the last sequence of other streams, in a mark that is kept beside their files.
	Streams map[string]uint64 `json:",omitempty"`
	// Witness is who saw the commit, as in "the ledger".
	Witness string
}

// Merge returns the mark that says all that two say.
func (m Mark) Merge(other Mark) Mark {
	switch {
	case m.RestoredAt.After(other.RestoredAt):
		return m
	case m.RestoredAt.Before(other.RestoredAt):
		return other
	}
	merged := m
	if other.Position > m.Position {
		merged.Mark, merged.Witness = other.Mark, other.Witness
	}
	merged.LastJob, merged.LastInvoice = max(m.LastJob, other.LastJob), max(m.LastInvoice, other.LastInvoice)
	if len(other.Streams) > 0 {
		merged.Streams = maps.Clone(other.Streams)
		for name, last := range m.Streams {
			merged.Streams[name] = max(last, other.Streams[name])
		}
	}
	return merged
}

func markOf(entry events.Entry, log *events.Log) Mark {
	m := Mark{Mark: entry.Mark, RestoredAt: log.RestoredAt(), Witness: "Ebb's mark of what it acknowledged"}
	for _, e := range entry.Commit.GetEvents() {
		m.LastJob = max(m.LastJob, work.JobID(e.GetJobSubmitted().GetJob()))
		m.LastInvoice = max(m.LastInvoice, invoice.Number(e.GetInvoiceClosed().GetInvoice().GetNumber()))
	}
	return m
}

// A MarkStore keeps the highest mark that it has been given, outside the log. It is safe for concurrent use.
//
// The ebb up command writes the file log.mark before each acknowledgement, and syncs it within 200 ms. With an external
// NATS server, the bucket EBB_MARKS is written within 200 ms of each acknowledgement.
type MarkStore interface {
	// Load returns the zero Mark if there is none.
	Load(context.Context) (Mark, error)
	// Raise may leave the mark in memory until the next Flush.
	Raise(Mark) error
	Flush(context.Context) error
}
