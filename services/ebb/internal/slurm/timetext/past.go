package timetext

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

var offset = lazy.Regexp(`^now(?:([+-]\d{1,10})\s*(second|minute|hour|day|week|)s?)?$`)

const day = 24 * time.Hour

// ParsePast reads a bound of sacct's window. A time of day without a date is today's.
func (c Clock) ParsePast(text string) (time.Time, error) {
	invalid := fmt.Errorf("the time %.40q is invalid, expected one such as 2026-03-01, 2026-03-01T14:30, 14:30 or "+
		"now-2days", text)
	word := strings.ToLower(text)
	if parts := offset().FindStringSubmatch(word); parts != nil {
		count, _ := strconv.ParseInt(parts[1], 10, 64) // no digits, no offset
		step := max(time.Second, map[string]time.Duration{
			"minute": time.Minute, "hour": time.Hour, "day": day, "week": 7 * day,
		}[parts[2]])
		if max(count, -count) > int64(unit.MaxDuration/step) {
			return time.Time{}, invalid
		}
		return c.Now.Add(time.Duration(count) * step), nil
	}
	year, month, today := c.Now.Date()
	hours := map[string]int{"today": 0, "midnight": 0, "noon": 12, "fika": 15, "teatime": 16, "tomorrow": 24}
	if hour, known := hours[word]; known {
		return time.Date(year, month, today, hour, 0, 0, 0, c.Now.Location()), nil
	}
	// Each form leaves out a part of the date, which is then today's.
	for _, form := range []struct {
		known   string
		layouts []string
	}{
		{"", []string{"2006-01-02", "010206", "01/02/06", "01.02.06"}},
		{"2006 ", []string{"0102", "01/02", "01.02"}},
	} {
		for _, date := range form.layouts {
			for _, clock := range []string{"", "T15:04", "T15:04:05", "-15:04", "-15:04:05", " 15:04", " 15:04:05"} {
				if t, ok := c.parse(form.known, date+clock, text); ok {
					return t, nil
				}
			}
		}
	}
	for _, clock := range []string{"15:04", "15:04:05", "3:04PM", "3:04:05PM"} {
		if t, ok := c.parse("2006-01-02 ", clock, strings.ReplaceAll(strings.ToUpper(text), " ", "")); ok {
			return t, nil
		}
	}
	return time.Time{}, invalid
}

// parse reads a text in a layout, and takes what another layout stands for from the present.
func (c Clock) parse(known, layout, text string) (time.Time, bool) {
	t, err := time.ParseInLocation(known+layout, c.Now.Format(known)+text, c.Now.Location())
	return t, err == nil
}
