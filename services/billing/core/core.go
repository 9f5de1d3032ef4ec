// Package core holds the billing service's logic, and does no I/O. It charges for each attempt once, month by month,
// and closes and corrects invoices.
package core

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tidwall/btree"

	"github.com/ebb-scheduler/ebb/services/internal/domain/books"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Core is billing's state.
type Core struct {
	prices rating.History
	books  *books.Books

	open    map[work.AttemptID]*openAttempt
	running *btree.BTreeG[*openAttempt] // those that have not been told to stop, by when they are next charged
	ended   []*openAttempt              // those still to be rated, oldest first
	// questioned have ended, but are rated only once their failures are excused or stand.
	questioned map[work.JobID]*openAttempt
	// reached is the time of placement's latest news. Billing's own clock cannot tell that a month
	// has passed: what happened in it may not be in the log yet.
	reached time.Time

	decided []event.Event
}

// An Attempt has started or ended, and is not yet rated.
type Attempt struct {
	Run      work.Run
	Postings int
	Standing []rating.Posting // those that have not been taken back
}

type openAttempt struct {
	Attempt
	due time.Time // of its next charge, while it is running
}

// charged returns how much of the run its postings cover.
func (t *openAttempt) charged() (total time.Duration) {
	for _, p := range t.Standing {
		total += p.Duration
	}
	return total
}

// overtaken reports whether an interruption that became known later falls in time that has been charged.
func (t *openAttempt) overtaken() bool {
	var charged time.Duration
	for _, p := range t.Standing {
		last := p.Duration - time.Second
		if !t.Run.After(charged + last).Equal(p.Start.Add(last)) {
			return true
		}
		charged += p.Duration
	}
	return false
}

func soonerDue(a, b *openAttempt) bool { return cmp.Or(a.due.Compare(b.due), byID(a, b)) < 0 }

func byID(a, b *openAttempt) int {
	return cmp.Or(cmp.Compare(a.Run.Attempt.Job, b.Run.Attempt.Job), a.Run.Attempt.Number-b.Run.Attempt.Number)
}

// New returns the state of an empty log.
func New() *Core {
	return &Core{
		books: books.New(), open: map[work.AttemptID]*openAttempt{}, questioned: map[work.JobID]*openAttempt{},
		running: btree.NewBTreeGOptions(soonerDue, btree.Options{NoLocks: true}),
	}
}

// Books returns the invoices, for reading.
func (c *Core) Books() *books.Books { return c.books }

// Apply folds one event that was committed at a time.
func (c *Core) Apply(at time.Time, e event.Event) error {
	zone := c.books.Zone()
	if err := c.books.Apply(at, e); err != nil {
		return err
	}
	switch e := e.(type) {
	case event.ChargePosted:
		return c.note(e.Posting)
	case event.AttemptRated:
		if len(c.ended) == 0 || c.ended[0].Run.Attempt != e.Attempt {
			return fmt.Errorf("attempt %s is rated twice, or out of turn", e.Attempt)
		}
		delete(c.open, e.Attempt)
		c.ended = c.ended[1:]
		return nil
	case event.ConfigApplied:
		c.prices.Adopt(at, e.Config.Prices)
		if c.books.Zone().String() != zone.String() {
			for _, t := range c.running.Items() {
				c.schedule(t)
			}
		}
	case event.AttemptStarted:
		c.schedule(c.add(Attempt{Run: work.Run{Attempt: e.Attempt, Terms: e.Terms, StartedAt: e.At}}))
	case event.AttemptInterrupted:
		if t := c.open[e.Attempt]; t != nil {
			t.Run.Interruptions = t.Run.Interruptions.With(e.Interruption)
			c.reschedule(t)
		}
	case event.AttemptEvicted:
		c.unschedule(e.Attempt)
	case event.AttemptStopOrdered:
		c.unschedule(e.Attempt)
	case event.AttemptEnded:
		c.unschedule(e.Attempt)
		t := cmp.Or(c.open[e.Attempt], &openAttempt{})
		t.Run, c.open[e.Attempt], c.ended = e.Run, t, append(c.ended, t)
	case event.DemandSampled:
	default:
		return c.noteQuestion(e)
	}
	c.reached = unit.Later(c.reached, at)
	return nil
}

func (c *Core) add(a Attempt) *openAttempt {
	t := &openAttempt{Attempt: a}
	c.open[a.Run.Attempt] = t
	return t
}

func (c *Core) note(p rating.Posting) error {
	t := c.open[p.ID.Attempt]
	if t == nil || p.ID.Number != t.Postings+1 || (p.Reverses != 0 && len(t.Standing) == 0) {
		return fmt.Errorf("charge %s is posted twice, or out of turn", p.ID)
	}
	t.Postings++
	if p.Reverses != 0 {
		t.Standing = t.Standing[:len(t.Standing)-1]
	} else {
		t.Standing = append(t.Standing, p)
	}
	c.reschedule(t)
	return nil
}

func (c *Core) reschedule(t *openAttempt) {
	if _, running := c.running.Get(t); running {
		c.schedule(t)
	}
}

// schedule has a running attempt charged when its month is over and its guarantee has been kept.
func (c *Core) schedule(t *openAttempt) {
	c.running.Delete(t)
	t.due = unit.Later(c.uncharged(t).End(c.books.Zone()), t.Run.After(t.Run.Guarantee))
	c.running.Set(t)
}

// unschedule leaves an attempt to be charged when it has ended, which is soon.
func (c *Core) unschedule(id work.AttemptID) {
	if t := c.open[id]; t != nil {
		c.running.Delete(t)
	}
}

// uncharged returns the month of an attempt's first second that has not been charged.
func (c *Core) uncharged(t *openAttempt) rating.Month {
	return rating.MonthOf(t.Run.After(t.charged()), c.books.Zone())
}

func (c *Core) emit(now time.Time, e event.Event) {
	if err := c.Apply(now, e); err != nil {
		panic(fmt.Sprintf("billing decided %+v, which cannot be folded: %v", e, err))
	}
	c.decided = append(c.decided, e)
}

// Take hands over the events that have been decided since it was last called.
func (c *Core) Take() []event.Event {
	decided := c.decided
	c.decided = nil
	return decided
}
