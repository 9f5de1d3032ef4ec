package timetext

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
)

const standard = "2006-01-02T15:04:05"

// A Clock writes moments in the zone of its Now.
type Clock struct {
	Now time.Time
	// Format is the value of SLURM_TIME_FORMAT: standard if empty, relative, or a format of strftime.
	Format string
}

// NewClock returns the clock that the environment asks for, at the present second.
func NewClock() (Clock, error) {
	c := Clock{Now: time.Now().Truncate(time.Second), Format: os.Getenv("SLURM_TIME_FORMAT")}
	if c.Format == "" || c.Format == "standard" || c.Format == "relative" {
		return c, nil
	}
	if !strings.Contains(c.Format, "%") {
		return c, fmt.Errorf("SLURM_TIME_FORMAT is %.40q, expected standard, relative or a format of strftime",
			c.Format)
	}
	for _, found := range conversion().FindAllString(c.Format, -1) {
		if _, known := convert(c.Now, found); !known {
			return c, fmt.Errorf("SLURM_TIME_FORMAT has %q, which Ebb cannot write; use another conversion", found)
		}
	}
	return c, nil
}

// Write writes a moment, or a word if it is the zero time.
func (c Clock) Write(t time.Time, none string) string {
	t = t.In(c.Now.Location())
	switch {
	case t.IsZero():
		return none
	case c.Format == "" || c.Format == "standard":
		return t.Format(standard)
	case c.Format == "relative":
		return c.relative(t)
	}
	return conversion().ReplaceAllStringFunc(c.Format, func(found string) string {
		text, _ := convert(t, found)
		return text
	})
}

// Banner returns the line that begins a long listing.
func (c Clock) Banner() string { return c.Now.Format("Mon Jan 02 15:04:05 2006\n") }

func (c Clock) relative(t time.Time) string {
	switch days := t.YearDay() - c.Now.YearDay(); {
	case t.Year() != c.Now.Year():
		return t.Format("2 Jan 2006")
	case days == 0:
		return t.Format(time.TimeOnly)
	case days == -1:
		return t.Format("Ystday 15:04")
	case days == 1:
		return t.Format("Tomorr 15:04")
	case days > 1 && days < 7:
		return t.Format("Mon 15:04")
	}
	return t.Format("2 Jan 15:04")
}

var conversion = lazy.Regexp(`%(?s).?`)

var layouts = map[string]string{
	"%a": "Mon", "%A": "Monday", "%b": "Jan", "%h": "Jan", "%B": "January", "%c": time.ANSIC, "%d": "02", "%e": "_2",
	"%D": "01/02/06", "%x": "01/02/06", "%F": time.DateOnly, "%H": "15", "%I": "03", "%j": "002", "%m": "01",
	"%M": "04", "%p": "PM", "%P": "pm", "%r": "03:04:05 PM", "%R": "15:04", "%S": "05", "%T": time.TimeOnly,
	"%X": time.TimeOnly, "%y": "06", "%Y": "2006", "%z": "-0700", "%Z": "MST", "%%": "%",
}

func convert(t time.Time, conversion string) (text string, known bool) {
	if conversion == "%s" {
		return strconv.FormatInt(t.Unix(), 10), true
	}
	layout, known := layouts[conversion]
	return t.Format(layout), known
}
