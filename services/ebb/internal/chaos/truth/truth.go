// Package truth checks a simulated cluster against what really happened in the simulation: which processes ran, what
// clients were told, and what Stripe billed. It also runs the invariant checker on the event log.
//
// A charge may exceed the time that its workers really ran by 5 seconds, plus the delay of the node's reports. It may
// be up to 20 seconds higher still if the log's time jumped, and a gang may be charged for time when it was frozen.
// Time that the log itself loses may go uncharged.
package truth

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/verify/invariant"
)

// A Rule is something that must always hold, or must hold once the faults have stopped.
type Rule string

// The rules.
const (
	GPUsNotShared  Rule = "no two live processes on one GPU"
	JobsRunOnce    Rule = "no job runs twice at once"
	RequestsKept   Rule = "an acknowledged request is kept, and acts once"
	ReadsFresh     Rule = "a read reflects the writes acknowledged before it"
	ChargesRight   Rule = "a charge equals an independent sum"
	ChargesReal    Rule = "a charge is for time that the job really had"
	BilledOnce     Rule = "each delivery is billed once"
	LedgerFresh    Rule = "nothing is published from a stale ledger"
	LogSound       Rule = "the log keeps its invariants"
	TimeTrue       Rule = "one wrong clock does not move the log's time forward"
	ServicesRun    Rule = "no service panics or gives up"
	QueueSurvives  Rule = "one bad node does not destroy a queue"
	EverythingEnds Rule = "all work is finished once the faults stop"
)

// A Violation is a rule that was broken.
type Violation struct {
	Rule   Rule
	At     time.Duration
	Job    work.JobID // that it concerns, or 0
	Detail string
}

// A Note is a line of the trace.
type Note struct {
	At   time.Duration
	Job  work.JobID // that it concerns, or 0
	Text string
}

// Concerns reports whether the note may explain what happened to a job, or with 0 to the cluster.
func (n Note) Concerns(job work.JobID) bool {
	return n.Job == job ||
		(n.Job == 0 && !strings.HasPrefix(n.Text, "a client") && !strings.HasPrefix(n.Text, "Stripe"))
}

// A Record is the outcome of a run so far. It is safe for concurrent use.
type Record struct {
	now func() time.Duration

	mu        sync.Mutex
	violation *Violation
	trace     []Note
	reached   map[Branch]bool
	digest    hash.Hash
	closed    bool
}

// NewRecord returns an empty record, which reads the true time from now.
func NewRecord(now func() time.Duration) *Record {
	return &Record{now: now, reached: map[Branch]bool{}, digest: sha256.New()}
}

// Fail records a violation, unless there has been one.
func (r *Record) Fail(rule Rule, job work.JobID, format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.violation == nil && !r.closed {
		r.violation = &Violation{rule, r.now(), job, fmt.Sprintf(format, args...)}
	}
}

// Violation returns the first, or nil.
func (r *Record) Violation() *Violation {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.violation
}

// Note adds a line to the trace and to the digest. Goroutines that run side by side must not call it.
func (r *Record) Note(job work.JobID, format string, args ...any) {
	note := Note{r.now(), job, fmt.Sprintf(format, args...)}
	r.add(fmt.Append(nil, int64(note.At), note.Text))
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.closed {
		r.trace = append(r.trace, note)
	}
}

func (r *Record) add(data []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.closed {
		r.digest.Write(data)
	}
}

// Close leaves out whatever happens while the world is taken down.
func (r *Record) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
}

// Trace returns every note.
func (r *Record) Trace() []Note { return r.trace }

// Digest covers every note and every commit, with their true times.
func (r *Record) Digest() [sha256.Size]byte { return [sha256.Size]byte(r.digest.Sum(nil)) }

// Reach records that the run took a rare branch.
func (r *Record) Reach(b Branch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reached[b] = true
}

// Reached returns the rare branches that the run took.
func (r *Record) Reached() iter.Seq[Branch] { return maps.Keys(r.reached) }

// A Judge is shown what happens, and records the rules that it breaks.
type Judge struct {
	*Record
	Processes *Processes
	Requests  *Requests
	Money     *Money
	BadNodes  *BadNodes

	checker  *invariant.Checker
	verifier events.Verifier
	quotaAt  time.Duration
}

// NewJudge returns one that has seen nothing.
func NewJudge(now func() time.Duration) *Judge {
	r := NewRecord(now)
	processes := newProcesses(r)
	return &Judge{
		Record: r, Processes: processes, Requests: &Requests{record: r, counts: map[Effect]int{}},
		Money: newMoney(r, processes), checker: invariant.New(),
		BadNodes: &BadNodes{record: r, spoiled: map[work.AttemptID]*Spell{}},
	}
}

// Stored judges a commit that is dated so far ahead of the true time, and whose writer has had an answer
// from the ledger as far as a position.
func (j *Judge) Stored(entry events.Entry, commit event.Commit, ahead time.Duration, ledgerAnswered uint64) {
	if entry.Commit.GetWriter() == string(bus.Placement) {
		j.Money.leads = append(j.Money.leads, ahead)
	}
	j.add(fmt.Append(slices.Clip(entry.Hash), int64(j.now())))
	j.BadNodes.judge(j.State(), commit)
	if err := errors.Join(j.verifier.Verify(entry), j.checker.Check(commit)); err != nil {
		j.Fail(LogSound, 0, "%v", err)
		return
	}
	for _, e := range commit.Events {
		j.noteEvent(commit, e)
		j.Requests.apply(e)
		j.Money.apply(commit.Time, e)
		var basis uint64
		switch e := e.(type) {
		case event.ForecastPublished:
			basis = e.LedgerPosition
		case event.QuotaPublished:
			basis, j.quotaAt = e.LedgerPosition, j.now()
		case event.RunTimesPublished:
			basis = e.LedgerPosition
		case event.CostModelPublished:
			basis = e.LedgerPosition
		}
		if basis > ledgerAnswered {
			j.Fail(LedgerFresh, 0, "%T rests on commit %d, but the ledger had only reached %d",
				e, basis, ledgerAnswered)
		}
	}
}

// State returns the cluster as the log has it.
func (j *Judge) State() *cluster.State { return j.checker.State() }

// Unfinished returns what has yet to happen since the faults stopped, or "" if nothing has.
func (j *Judge) Unfinished(healedAt time.Duration) (work.JobID, string) {
	if s := j.State(); s.LiveJobs() > 0 {
		first := slices.MinFunc(slices.Collect(s.Jobs()), func(a, b *cluster.Job) int {
			return cmp.Compare(a.ID, b.ID)
		})
		return first.ID, fmt.Sprintf("job %d has not ended", first.ID)
	}
	for _, n := range j.State().Nodes() {
		if !n.TakesWork() {
			return 0, fmt.Sprintf("node %s takes no work", n.Node)
		}
	}
	switch {
	case j.checker.Unrated() > 0:
		return 0, "an attempt has not been charged"
	case len(j.Money.Stripe.undelivered) > 0:
		return 0, "a charge has not reached Stripe"
	case j.quotaAt < healedAt:
		return 0, "no quota has been published"
	}
	return j.Processes.leftOver()
}
