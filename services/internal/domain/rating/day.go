package rating

import (
	"errors"
	"time"
)

// A Day is one of the calendar, counted from 1 January 1970.
type Day int32

const secondsPerDay = 24 * 60 * 60

// DayOf returns the day that a time falls in, in a zone.
func DayOf(t time.Time, zone *time.Location) Day {
	year, month, day := t.In(zone).Date()
	return Day(time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay)
}

// ParseDay reads one such as 2026-01-31.
func ParseDay(text string) (Day, error) {
	t, err := time.Parse(time.DateOnly, text)
	if err != nil || t.Year() < 1970 {
		return 0, errors.New("expected a date such as 2026-01-31")
	}
	return DayOf(t, time.UTC), nil
}

func (d Day) inUTC() time.Time { return time.Unix(int64(d)*secondsPerDay, 0).UTC() }

func (d Day) String() string { return d.inUTC().Format(time.DateOnly) }

// Start returns the day's first moment in a zone.
func (d Day) Start(zone *time.Location) time.Time {
	year, month, day := d.inUTC().Date()
	start := time.Date(year, month, day, 0, 0, 0, 0, zone)
	// Where the clocks change at midnight, that may name no moment, or the second of two.
	since, until := start.ZoneBounds()
	switch {
	case DayOf(start, zone) < d:
		start = until
	case DayOf(start.Add(-time.Second), zone) == d:
		start = time.Date(year, month, day, 0, 0, 0, 0, time.FixedZone(since.Add(-time.Second).Zone()))
	}
	return start.UTC()
}

// End returns the first moment after the day.
func (d Day) End(zone *time.Location) time.Time { return (d + 1).Start(zone) }
