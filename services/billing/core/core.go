// Package core is billing's pure core: it rates every attempt that has ended, once.
package core

import (
	"fmt"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/event"
	"github.com/ebb-scheduler/ebb/services/internal/rating"
)

// maxPerCommit keeps a long backlog from passing the log's limit on a commit.
const maxPerCommit = 10_000

// Core is billing's state. The zero Core is that of an empty log.
type Core struct {
	prices rating.History
	owed   []rating.Charge // for the attempts that have ended but are not rated, oldest first
	since  time.Time
}

// Apply folds one event that was committed at a time.
func (c *Core) Apply(at time.Time, e event.Event) error {
	switch e := e.(type) {
	case event.ConfigApplied:
		c.prices.Adopt(at, e.Config.Prices)
	case event.AttemptEnded:
		c.owed, c.since = append(c.owed, c.prices.Charge(e.Run)), at
	case event.AttemptRated:
		if len(c.owed) == 0 || c.owed[0].Attempt != e.Attempt {
			return fmt.Errorf("attempt %s is rated twice, or out of turn", e.Attempt)
		}
		c.owed = c.owed[1:]
	}
	return nil
}

// Due returns when there is something to rate, or the zero time.
func (c *Core) Due() time.Time {
	if len(c.owed) == 0 {
		return time.Time{}
	}
	return c.since
}

// Rate decides the charges that are owed.
func (c *Core) Rate(now time.Time) ([]event.Event, error) {
	var rated []event.Event
	for _, charge := range c.owed[:min(len(c.owed), maxPerCommit)] {
		rated = append(rated, event.AttemptRated{Charge: charge})
	}
	return rated, event.ApplyAll(c, now, rated)
}
