package config

import (
	"slices"
	"time"
	_ "time/tzdata" // a container may have no zones of its own
)

// A Calendar says when the cluster's users are at work.
type Calendar struct {
	TimeZone string
	Weekend  []time.Weekday
	Holidays []string // sorted dates, as in time.DateOnly
}

// Location returns the time zone. A name that this release does not know stands for UTC.
func (c Calendar) Location() *time.Location {
	if location, err := time.LoadLocation(c.TimeZone); err == nil {
		return location
	}
	return time.UTC
}

// Working reports whether a time, which must be in the calendar's zone, falls on a working day.
func (c Calendar) Working(local time.Time) bool {
	if slices.Contains(c.Weekend, local.Weekday()) {
		return false
	}
	if len(c.Holidays) == 0 {
		return true
	}
	_, holiday := slices.BinarySearch(c.Holidays, local.Format(time.DateOnly))
	return !holiday
}
