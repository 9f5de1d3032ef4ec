package clusterfile

import (
	"errors"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/input/yamlwalk"
)

const maxHolidays = 1000

func readCalendar(c *config.Calendar, v yamlwalk.Value) {
	v.Mapping(yamlwalk.Keys{
		"time_zone": yamlwalk.Into(&c.TimeZone, parseZone),
		"weekend":   func(list yamlwalk.Value) { c.Weekend = readSet(list, parseWeekday) },
		"holidays": func(list yamlwalk.Value) {
			c.Holidays = readSet(list, parseDate)
			if len(c.Holidays) > maxHolidays {
				list.Problem("has %d dates, expected at most %d", len(c.Holidays), maxHolidays)
			}
		},
	})
}

func parseZone(text string) (string, error) {
	// Local would mean something else on each machine that reads the log.
	if _, err := time.LoadLocation(text); err != nil || text == "" || text == "Local" {
		return "", errors.New("expected a time zone such as Europe/Berlin or UTC")
	}
	return text, nil
}

func parseWeekday(text string) (time.Weekday, error) {
	for day := time.Sunday; day <= time.Saturday; day++ {
		if strings.EqualFold(text, day.String()) || strings.EqualFold(text, day.String()[:3]) {
			return day, nil
		}
	}
	return 0, errors.New("expected a day such as Saturday or sat")
}

func parseDate(text string) (string, error) {
	if _, err := time.Parse(time.DateOnly, text); err != nil {
		return "", errors.New("expected a date such as 2026-12-25")
	}
	return text, nil
}
