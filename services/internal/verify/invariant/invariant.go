// Package invariant states what must be true of every event log that Ebb writes, and checks it.
//
//  1. No GPU is allocated beyond its capacity, or given to another attempt before the previous attempt is gone. A
//     faulty or withheld GPU is not allocated, and no work stays on it.
//  2. A gang's attempt has all its workers or none. Their number, nodes and GPUs match what the job asked for.
//  3. An eviction is committed together with the hold or drain that needs it, and the freed GPUs go to the job that has
//     the hold. An eviction for a spending limit, a reservation or an elastic gang's growth needs no hold or drain.
//  4. No attempt is evicted against the rules of its class, its standing, a drain or a spending limit.
//  5. A victim never displaces the job that displaced it while that job is protected. The policies srpt and
//     serverfilling, which are only simulated, are exempt from rules 4 and 5.
//  6. A retried request takes effect only once.
//  7. Replaying the log gives the same state as the live state. Charges and invoices equal what the log implies.
//  8. No job is promised more than remains of any spending limit that applies to it.
//  9. No job is given GPUs while it is paused or has an unmet dependency. No job joins the queue beyond its array's
//     limit, or is retried more often than it asked.
//  10. An attempt's checkpoints lie within its run and are spaced apart, and its lost work agrees with them.
//  11. After a request to requeue a job, the job does not end with its current attempt, unless it is cancelled. No job
//     is requeued by request if it was cancelled or asked not to be requeued.
//  12. A failure is excused only on a node that is suspect for the job's user, only once for each job, and never for a
//     job that asked not to be requeued. Failing jobs drain at most a tenth of a pool, or one node.
//  13. An organization is promised at most its share of a fair-share window, apart from an hour for each attempt. Its
//     debug jobs stay within their limits. An idle attempt is warned before it loses its protection.
//  14. A reservation is made only if it can be kept, and shares no GPU with another reservation. Its jobs run on its
//     GPUs, and are not evicted by jobs outside it. Other work gets those GPUs only if it can leave in time.
//
// The package implements these rules independently of the placement service, so that a bug in placement cannot also
// hide itself from the check.
package invariant

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/books"
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Checker is shown a log from its start.
type Checker struct {
	state       *cluster.State
	accounts    accounts
	requests    map[request]time.Time
	sweepAt     int
	displacedBy map[work.JobID]work.JobID
	unheld      map[work.JobID][]*cluster.Attempt // victims, until the hold for their evictor
	ranOut      map[work.BudgetID]time.Time       // when a spending limit last evicted
	lastEnded   event.AttemptEnded                // zero once another event has followed
}

type request struct{ user, id string }

// New returns a checker that has seen nothing.
func New() *Checker {
	return &Checker{
		state: cluster.New(),
		accounts: accounts{
			books: books.New(), open: map[work.AttemptID]*openAttempt{}, questioned: map[work.JobID]work.AttemptID{},
		},
		requests:    map[request]time.Time{},
		displacedBy: map[work.JobID]work.JobID{},
		unheld:      map[work.JobID][]*cluster.Attempt{},
		ranOut:      map[work.BudgetID]time.Time{},
	}
}

// Check takes the next commit. After an error the checker is of no further use.
func (c *Checker) Check(commit event.Commit) error {
	c.state.Reach(commit.Time)
	for i, e := range commit.Events {
		if err := c.CheckEvent(commit, e); err != nil {
			return fmt.Errorf("commit %d, event %d: %w", commit.Position, i, err)
		}
	}
	for _, e := range commit.Events {
		if err := c.checkGPUs(e); err != nil {
			return fmt.Errorf("commit %d: %w", commit.Position, err)
		}
	}
	if len(c.unheld) > 0 {
		return fmt.Errorf("commit %d evicts for jobs %v without a hold",
			commit.Position, slices.Sorted(maps.Keys(c.unheld)))
	}
	return nil
}

// CheckEvent takes one event of a commit, and leaves out what only a whole commit shows. An event
// that is refused for the state that it meets changes nothing, so that a repair can try another.
func (c *Checker) CheckEvent(commit event.Commit, e event.Event) error {
	c.state.Reach(commit.Time)
	if err := c.before(commit.Time, e); err != nil {
		return err
	}
	if err := c.state.Apply(commit.Time, e); err != nil {
		return err
	}
	if err := c.after(commit.Time, e); err != nil {
		return err
	}
	c.lastEnded, _ = e.(event.AttemptEnded)
	return c.accounts.check(commit, e)
}

// State returns the cluster as the events so far leave it, for reading.
func (c *Checker) State() *cluster.State { return c.state }

// before checks an event against the state that it was decided in.
func (c *Checker) before(at time.Time, e event.Event) error {
	if submitted, ok := e.(event.JobSubmitted); ok {
		return c.checkRequest(at, submitted)
	}
	if confirmed, ok := e.(event.SuspicionConfirmed); ok {
		return c.checkConfirmation(confirmed)
	}
	j := c.state.Job(event.JobOf(e))
	if j == nil {
		return c.checkReservationTime(at, e) // folding it fails, if it needs a job
	}
	if err := errors.Join(checkRestraints(at, j, e), checkRequeue(j, e), c.checkExcuse(j, e)); err != nil {
		return err
	}
	switch e := e.(type) {
	case event.AttemptEvicted:
		return c.checkEviction(at, j, e)
	case event.StartPlanned:
		return c.checkPlannedStart(at, j, e)
	case event.HoldPlaced:
		return errors.Join(c.checkSlots(j, e.Slots), c.checkHold(at, j, e.Slots), c.checkDebug(at, j, e.Debug),
			c.checkStake(at, j, e.Slots), c.checkGrant(at, j, e.Slots, e.MinRuntime, e.Debug),
			c.checkReserved(at, j, e.Slots))
	case event.AttemptPlaced:
		if j.Hold != nil && !slices.EqualFunc(j.Hold, e.Slots, sameSlot) {
			return fmt.Errorf("job %d is not placed on its hold", j.ID)
		}
		return errors.Join(c.checkSlots(j, e.Slots), c.checkDebug(at, j, e.Debug && j.Hold == nil),
			c.checkStake(at, j, e.Slots), c.checkGrant(at, j, e.Slots, e.MinRuntime, e.Debug),
			c.checkReserved(at, j, e.Slots))
	case event.IdlenessChanged:
		return checkIdleness(at, j, e)
	case event.AttemptStarted:
		return checkTerms(j, e.Terms)
	case event.AttemptEnded:
		return errors.Join(checkAccount(j, e.Run), checkLoss(j, e))
	case event.AttemptInterrupted:
		return checkInterruption(at, j, e)
	case event.AttemptCheckpointed:
		return checkCheckpoint(at, j, e)
	case event.AttemptBeganWork:
		return checkRestart(at, j, e)
	case event.JobEnded:
		delete(c.displacedBy, j.ID)
	}
	return nil
}

// after checks the state that an event led to.
func (c *Checker) after(at time.Time, e event.Event) error {
	switch e := e.(type) {
	case event.ReservationCreated:
		return c.checkReservation(at, e.Name, true)
	case event.ReservationMoved:
		return c.checkReservation(at, e.Name, false)
	case event.JobSubmitted:
		if !e.Deferred {
			return checkSingleton(c.state.Job(e.Job))
		}
	case event.HoldPlaced:
		return c.checkCapacity(e.Slots)
	case event.AttemptPlaced:
		return c.checkCapacity(e.Slots)
	case event.NodeResized:
		return c.checkCapacity([]work.Slot{{Node: e.Node}})
	}
	return nil
}

func (c *Checker) checkRequest(at time.Time, e event.JobSubmitted) error {
	if e.RequestID == "" {
		return nil
	}
	key := request{e.Spec.User, e.RequestID}
	if first, seen := c.requests[key]; seen && at.Sub(first) <= work.RequestMemory {
		return fmt.Errorf("job %d repeats the request %q", e.Job, e.RequestID)
	}
	c.requests[key] = at
	if len(c.requests) > c.sweepAt {
		maps.DeleteFunc(c.requests, func(_ request, first time.Time) bool { return at.Sub(first) > work.RequestMemory })
		c.sweepAt = 2 * len(c.requests)
	}
	return nil
}
