package sbatch

import (
	"errors"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

var limitFormat = lazy.Regexp(`^(?:(\d{1,4})-)?(\d{1,6}(?::\d{1,6}){0,2})$`)

func (r *reader) timeLimit(text string) error {
	limit, err := ParseTimeLimit(text)
	if limit > 0 {
		r.Request.TimeLimit = durationpb.New(limit)
	}
	return err
}

// ParseTimeLimit reads a value of --time, which Slurm rounds up to a minute. It returns 0 for no limit.
func ParseTimeLimit(text string) (time.Duration, error) {
	if slices.Contains([]string{"UNLIMITED", "INFINITE", "-1"}, strings.ToUpper(text)) {
		return 0, nil
	}
	match := limitFormat().FindStringSubmatch(text)
	if match == nil {
		return 0, SyntaxError{errors.New("expected MINUTES, M:S, H:M:S, DAYS-H, DAYS-H:M or DAYS-H:M:S")}
	}
	parts, units := strings.Split(match[2], ":"), []time.Duration{time.Hour, time.Minute, time.Second}
	if match[1] == "" && len(parts) < len(units) {
		units = units[1:]
	}
	limit := time.Duration(digits(match[1])) * unit.Day
	for i, part := range parts {
		limit += time.Duration(digits(part)) * units[i]
	}
	return (limit + time.Minute - 1).Truncate(time.Minute), nil
}

var (
	errBegin = SyntaxError{errors.New("expected a time such as now+1hour, 16:00, tomorrow or 2027-01-20T12:34")}

	delayFormat = lazy.Regexp(`^NOW(?:\+(\d{1,9}) ?([A-Z]*))?$`)
	namedTimes  = strings.NewReplacer("MIDNIGHT", "00:00", "ELEVENSES", "11:00", "NOON", "12:00", "FIKA", "15:00",
		"TEATIME", "16:00")
	clockFormat = lazy.Regexp(`T?(\d{1,2}):(\d\d)(?::(\d\d))? ?([AP]M)?`)
)

// begin leaves a delay to the cluster's clock, and reads any other time in the submitter's time zone.
func (r *reader) begin(text string) error {
	text = strings.ToUpper(text)
	if match := delayFormat().FindStringSubmatch(text); match != nil {
		return r.delay(digits(match[1]), match[2])
	}
	text = namedTimes.Replace(text)
	var hour, minute, second int
	clock := clockFormat().FindStringSubmatch(text)
	if clock != nil {
		hour, minute, second = digits(clock[1]), digits(clock[2]), digits(clock[3])
		text = strings.Trim(strings.Replace(text, clock[0], "", 1), " -")
		if hour > 23 || minute > 59 || second > 59 {
			return errBegin
		}
		if clock[4] == "AM" || clock[4] == "PM" {
			hour %= 12
		}
		if clock[4] == "PM" {
			hour += 12
		}
	}
	day, ok := parseDay(text, r.Now)
	if !ok || text == "" && clock == nil {
		return errBegin
	}
	at := time.Date(day.Year(), day.Month(), day.Day(), hour, minute, second, 0, r.Now.Location())
	if text == "" && at.Before(r.Now) {
		at = at.AddDate(0, 0, 1)
	}
	if at.After(r.Now) {
		r.Request.BeginTime = timestamppb.New(at)
	}
	return nil
}

func (r *reader) delay(n int, word string) error {
	for _, u := range []struct {
		name   string
		length time.Duration
	}{
		{"SECONDS", time.Second},
		{"MINUTES", time.Minute},
		{"HOURS", time.Hour},
		{"DAYS", unit.Day},
		{"WEEKS", 7 * unit.Day},
	} {
		if !strings.HasPrefix(u.name, word) || time.Duration(n) > unit.MaxDuration/u.length {
			continue
		}
		if n > 0 {
			r.Request.BeginAfter = durationpb.New(time.Duration(n) * u.length)
		}
		return nil
	}
	return errBegin
}

// parseDay takes a date without a year for the next such day.
func parseDay(text string, now time.Time) (_ time.Time, ok bool) {
	switch text {
	case "", "TODAY":
		return now, true
	case "TOMORROW":
		return now.AddDate(0, 0, 1), true
	}
	for _, layout := range []string{"2006-01-02", "1/2/06", "1.2.06", "010206", "1/2", "1.2", "0102"} {
		day, err := time.Parse(layout, text)
		if err != nil {
			continue
		}
		if day.Year() == 0 {
			day = day.AddDate(now.Year(), 0, 0)
			if day.YearDay() < now.YearDay() {
				day = day.AddDate(1, 0, 0)
			}
		}
		return day, true
	}
	return time.Time{}, false
}
