// Package core is billing's pure core: it charges for every attempt once, month by month, and
// closes and corrects invoices.
package core

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tidwall/btree"

	"github.com/ebb-scheduler/ebb/services/internal/domain/books"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/graph"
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
	// reached is the time of placement's latest news. Billing's own clock cannot tell that a month
	// has passed: what happened in it may not be in the log yet.
	reached time.Time

	decided []event.Event `graph:"-"`
}

// An openAttempt is an attempt that has started or ended, and is not yet rated.
type openAttempt struct {
	run      work.Run
	postings int
	standing []rating.Posting // those that have not been taken back
	due      time.Time
}

// charged returns how much of the run its postings cover.
func (t *openAttempt) charged() (total time.Duration) {
	for _, p := range t.standing {
		total += p.Duration
	}
	return total
}

// overtaken reports whether an interruption that became known later falls in time that has been charged.
func (t *openAttempt) overtaken() bool {
	var charged time.Duration
	for _, p := range t.standing {
		last := p.Duration - time.Second
		if !t.run.After(charged + last).Equal(p.Start.Add(last)) {
			return true
		}
		charged += p.Duration
	}
	return false
}

func init() { graph.Register(soonerDue) }

func soonerDue(a, b *openAttempt) bool {
	return cmp.Or(a.due.Compare(b.due), cmp.Compare(a.run.Attempt.Job, b.run.Attempt.Job),
		a.run.Attempt.Number-b.run.Attempt.Number) < 0
}

// New returns the state of an empty log.
func New() *Core {
	return &Core{
		books: books.New(), open: map[work.AttemptID]*openAttempt{},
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
		if len(c.ended) == 0 || c.ended[0].run.Attempt != e.Attempt {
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
		c.open[e.Attempt] = &openAttempt{run: work.Run{Attempt: e.Attempt, Terms: e.Terms, StartedAt: e.At}}
		c.schedule(c.open[e.Attempt])
	case event.AttemptInterrupted:
		if t := c.open[e.Attempt]; t != nil {
			t.run.Interruptions = t.run.Interruptions.With(e.Interruption)
			c.reschedule(t)
		}
	case event.AttemptEvicted:
		c.unschedule(e.Attempt)
	case event.AttemptStopOrdered:
		c.unschedule(e.Attempt)
	case event.AttemptEnded:
		c.unschedule(e.Attempt)
		t := cmp.Or(c.open[e.Attempt], &openAttempt{})
		t.run, c.open[e.Attempt], c.ended = e.Run, t, append(c.ended, t)
	case event.DemandSampled:
	default:
		return nil
	}
	c.reached = unit.Later(c.reached, at)
	return nil
}

func (c *Core) note(p rating.Posting) error {
	t := c.open[p.ID.Attempt]
	if t == nil || p.ID.Number != t.postings+1 || (p.Reverses != 0 && len(t.standing) == 0) {
		return fmt.Errorf("charge %s is posted twice, or out of turn", p.ID)
	}
	t.postings++
	if p.Reverses != 0 {
		t.standing = t.standing[:len(t.standing)-1]
	} else {
		t.standing = append(t.standing, p)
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
	t.due = unit.Later(c.uncharged(t).End(c.books.Zone()), t.run.After(t.run.Guarantee))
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
	return rating.MonthOf(t.run.After(t.charged()), c.books.Zone())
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
