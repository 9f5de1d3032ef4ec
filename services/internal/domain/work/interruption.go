package work

import (
	"slices"
	"time"
)

// maxInterruptions is how many an attempt keeps apart. Any more lengthen the last.
const maxInterruptions = 64

// An Interruption is a stretch of an attempt's life that is not charged, and uses none of its
// protection or time limit: it was frozen, or the cluster's clock jumped over that time.
type Interruption struct {
	Start    time.Time
	Duration time.Duration
}

// End returns when the attempt's time counts again.
func (i Interruption) End() time.Time { return i.Start.Add(i.Duration) }

// Interruptions are in order of time, and do not touch each other.
type Interruptions []Interruption

// With returns the list with one more, and leaves the original as it is. The total grows by its whole
// length: where it overlaps earlier ones, as a freeze that is reported after a jump does, they begin earlier.
func (list Interruptions) With(next Interruption) Interruptions {
	list = slices.Clone(list)
	for last := len(list) - 1; last >= 0 && !next.Start.After(list[last].End()); last-- {
		next = Interruption{Start: next.Start.Add(-list[last].Duration), Duration: next.Duration + list[last].Duration}
		list = list[:last]
	}
	if len(list) == maxInterruptions {
		list[len(list)-1].Duration += next.Duration
		return list
	}
	return append(list, next)
}

// Total returns their length in all.
func (list Interruptions) Total() (total time.Duration) {
	for _, i := range list {
		total += i.Duration
	}
	return total
}

// Counted returns the time from an attempt's start to a later moment, less the interruptions.
func (list Interruptions) Counted(start, until time.Time) time.Duration {
	counted := until.Sub(start)
	for _, i := range list {
		counted -= min(i.Duration, max(0, until.Sub(i.Start)))
	}
	return counted
}

// After returns the moment when so much time has counted since an attempt's start.
func (list Interruptions) After(start time.Time, counted time.Duration) time.Time {
	at := start.Add(counted)
	for _, i := range list {
		if !i.Start.After(at) {
			at = at.Add(i.Duration)
		}
	}
	return at
}

// Next returns the start of the first interruption after a moment, or the zero time.
func (list Interruptions) Next(after time.Time) time.Time {
	for _, i := range list {
		if i.Start.After(after) {
			return i.Start
		}
	}
	return time.Time{}
}
