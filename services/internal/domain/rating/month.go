package rating

import (
	"errors"
	"fmt"
	"time"
)

// A Month is one of the calendar. The next is one more, and 0 is none.
type Month int32

// MonthOf returns the month that a time falls in, in a zone.
func MonthOf(t time.Time, zone *time.Location) Month {
	year, month, _ := t.In(zone).Date()
	return Month(year*12 + int(month))
}

// ParseMonth reads one such as 2026-01.
func ParseMonth(text string) (Month, error) {
	t, err := time.Parse("2006-01", text)
	if err != nil || t.Year() < 1970 || t.Year() > 2199 {
		return 0, errors.New("expected a month such as 2026-01, in the years 1970 to 2199")
	}
	return MonthOf(t, time.UTC), nil
}

func (m Month) date() (int, time.Month) { return int(m-1) / 12, time.Month((m-1)%12 + 1) }

func (m Month) String() string {
	if m == 0 {
		return ""
	}
	year, month := m.date()
	return fmt.Sprintf("%04d-%02d", year, month)
}

// Start returns the month's first moment in a zone.
func (m Month) Start(zone *time.Location) time.Time {
	year, month := m.date()
	return DayOf(time.Date(year, month, 1, 0, 0, 0, 0, time.UTC), time.UTC).Start(zone)
}

// End returns the first moment after the month.
func (m Month) End(zone *time.Location) time.Time { return (m + 1).Start(zone) }
