// Package salvage builds a valid event log from the remains of a damaged one.
//
// The commits before the first lost commit are kept byte for byte. Each later commit keeps its position, and those of
// its events that are still consistent with the earlier ones. Lost commits are filled in from the ledger where
// possible. Charges are recomputed with the billing service's own code. The last commit records the repair.
package salvage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery/warehouse"
	"github.com/ebb-scheduler/ebb/services/internal/storage/backup"
	"github.com/ebb-scheduler/ebb/services/internal/storage/integrity"
	"github.com/ebb-scheduler/ebb/services/internal/verify/audit"
)

// Remains are what is left of a log.
type Remains struct {
	// Commits yields those that are intact, in order, each time that it is called.
	Commits backup.Messages
	// Mark is the evidence of how far the log once reached.
	Mark integrity.Mark
	// Ledger is nil if there is none that can be read.
	Ledger *warehouse.Warehouse
}

// maxPasses bounds the tries at leaving out only what must go. The last keeps only the intact commits.
const maxPasses = 20

// Repair writes the repaired log into a file as an export, which it has verified, and says what was lost.
func Repair(
	ctx context.Context, remains Remains, survey *Survey, actor string, export *os.File,
) (*ebbv1.Repair, error) {
	p := plan{rewriteFrom: survey.firstLost(), distrusted: map[uint64]bool{}, cutAt: math.MaxUint64}
	for passes := 1; ; passes++ {
		report, fault, err := tryPlan(ctx, remains, survey, p, actor, export)
		switch {
		case err != nil || fault == nil:
			return report, err
		case fault.GetPosition() < p.rewriteFrom:
			p.rewriteFrom = fault.GetPosition()
		case p.cutAt == p.rewriteFrom:
			return nil, fmt.Errorf("no sound log could be made, and nothing has been changed: %s", fault.GetMessage())
		case passes >= maxPasses:
			p.cutAt = p.rewriteFrom
		case p.distrusted[fault.GetPosition()]:
			p.cutAt = fault.GetPosition()
		default:
			p.distrusted[fault.GetPosition()] = true
		}
	}
}

// A plan says which commits are kept as they are, and which have proved unusable in earlier passes.
type plan struct {
	rewriteFrom uint64
	distrusted  map[uint64]bool
	cutAt       uint64
}

func (p plan) trusts(position uint64) bool { return position < p.cutAt && !p.distrusted[position] }

// tryPlan returns the first fault of the log that a plan leads to, if it has one.
func tryPlan(
	ctx context.Context, remains Remains, survey *Survey, p plan, actor string, export *os.File,
) (*ebbv1.Repair, *ebbv1.Finding, error) {
	if err := export.Truncate(0); err != nil {
		return nil, nil, err
	}
	r := newReplay(p, survey, io.NewOffsetWriter(export, 0))
	for c, err := range survey.commits(ctx, remains) {
		if err != nil {
			return nil, nil, err
		}
		if err := r.take(c); errors.Is(err, errUnsound) {
			return nil, &ebbv1.Finding{Position: c.Position, Message: err.Error()}, nil
		} else if err != nil {
			return nil, nil, err
		}
	}
	report, err := r.finish(actor)
	if err != nil {
		return nil, nil, err
	}
	v, err := audit.Verify(ctx, io.NewSectionReader(export, 0, math.MaxInt64), nil)
	if err != nil || v.GetSound() {
		return report, nil, err
	}
	return nil, v.GetFindings()[0], nil
}

// skipTo returns the last id to skip, for jobs that may be lost without a trace: a round number at
// least half a million beyond the highest that is known.
func skipTo(highest work.JobID) work.JobID {
	const round = 1_000_000
	return (highest + round + round/2) / round * round
}
