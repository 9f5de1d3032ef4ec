// Package ledgerquery defines the queries that services send to the ledger. It also provides an in-memory ledger for
// the simulator.
//
// Every query names a position in the event log. The answer reflects exactly the commits up to that position. If the
// ledger has not reached the position, the query returns ErrStale, so that a lagging ledger is not mistaken for an idle
// cluster.
package ledgerquery

import (
	"errors"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// ErrStale means that the ledger has not reached the position that was asked about.
var ErrStale = errors.New("the ledger has not caught up with the log")

// MaxSamples is how many of a pool's newest demand samples one answer holds.
const MaxSamples = 20_000

// A Sample is a demand sample with its time.
type Sample struct {
	At time.Time
	event.DemandSampled
}

// NodeEvictions counts the spot attempts that were evicted from one node.
type NodeEvictions struct {
	Pool              work.Pool
	Node              work.NodeName
	LastHour, LastDay int
	Latest            time.Time
}
