package table

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

var (
	plainDates = []string{
		"2006-01-02", "2006/1/2", "2.1.2006", "2 Jan 2006", "2-Jan-2006", "2 January 2006", "Jan 2, 2006",
		"January 2, 2006",
	}
	clocks = []string{
		"15:04:05", "15:04:05Z07:00", "15:04:05Z0700", "15:04:05 Z07:00", "15:04:05 Z0700", "15:04:05 UTC", "15:04",
		"3:04:05 PM", "3:04 PM",
	}
)

// A dateOrder is what a table's cells show about dates such as 01/02/2026.
type dateOrder struct{ dayFirst, monthFirst bool }

// ParseTime reads a date and a time of day that can be read in only one way, or seconds since 1970.
// The zone is for a time that states none.
func ParseTime(text string, zone *time.Location) (time.Time, bool) {
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil {
		return time.Unix(int64(seconds), 0).UTC(), len(text) >= 9
	}
	return parseTime(text, zone, plainDates...)
}

func parseTime(text string, zone *time.Location, dates ...string) (time.Time, bool) {
	if !strings.Contains(text, ":") {
		return time.Time{}, false
	}
	between := " "
	if at := strings.IndexAny(text, "Tt"); at > 0 && allDigits(text[at-1:at]) {
		between = "T"
	}
	text = strings.ToUpper(text)
	if strings.HasSuffix(text, "UTC") {
		zone = time.UTC
	}
	for _, date := range dates {
		for _, clock := range clocks {
			if t, err := time.ParseInLocation(date+between+clock, text, zone); err == nil {
				return t.UTC(), t.Year() >= 1970 && t.Year() < 2200
			}
		}
	}
	return time.Time{}, false
}

// Time reads a cell as ParseTime does. It also reads 01/02/2026, if the other dates show which is the day.
func (r *Row) Time(column string, zone *time.Location) time.Time {
	text := r.Text(column)
	var t time.Time
	var ok bool
	if _, _, slashed := slashedDate(text); !slashed {
		t, ok = ParseTime(text, zone)
	} else if order := r.dateOrder(); order.dayFirst == order.monthFirst {
		r.Fail(fmt.Errorf(
			"%s is %.40q, and the file does not show whether the day or the month comes first; write dates as 2026-01-31", column, text))
	} else if order.dayFirst {
		t, ok = parseTime(text, zone, "2/1/2006")
	} else {
		t, ok = parseTime(text, zone, "1/2/2006")
	}
	r.Expect(ok, column, "a date and a time such as 2026-01-31T22:00:00")
	return t
}

func slashedDate(text string) (first, second int, ok bool) {
	a, rest, _ := strings.Cut(text, "/")
	b, rest, _ := strings.Cut(rest, "/")
	if len(a) > 2 || !allDigits(a) || !allDigits(b) || !strings.Contains(rest, ":") {
		return 0, 0, false
	}
	first, _ = strconv.Atoi(a)
	second, _ = strconv.Atoi(b)
	return first, second, true
}

func (t *Table) dateOrder() dateOrder {
	if t.order == nil {
		t.order = &dateOrder{}
		for rec, err := range t.records() {
			if err != nil {
				break // Each reports it
			}
			for _, cell := range rec.cells {
				first, second, _ := slashedDate(strings.TrimSpace(cell))
				t.order.dayFirst, t.order.monthFirst = t.order.dayFirst || first > 12, t.order.monthFirst || second > 12
			}
		}
	}
	return *t.order
}
