package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// A pastTime is a time, or a day that begins in the cluster's zone. The zero one was left out.
type pastTime struct {
	time time.Time
	day  *rating.Day
}

// parsePastTime also reads a time as ebb events prints it, and a duration before now.
func parsePastTime(text string) (pastTime, error) {
	if day, err := rating.ParseDay(text); err == nil {
		return pastTime{day: &day}, nil
	}
	if t, err := time.ParseInLocation(time.DateTime, text, time.Local); err == nil {
		return pastTime{time: t}, nil
	}
	if ago, err := unit.ParseDuration(text); err == nil {
		return pastTime{time: time.Now().Add(-ago)}, nil
	}
	if t, err := parseTime(text); err == nil {
		return pastTime{time: t}, nil
	}
	return pastTime{}, errors.New(
		`expected a date such as 2026-01-31, a time such as 2026-01-31T22:00:00+01:00, a local one such as "2026-01-31 22:00:00", or how long ago, such as 2h`)
}

// date is empty unless it is a day.
func (p pastTime) date() string {
	if p.day == nil {
		return ""
	}
	return p.day.String()
}

// resolve gives each day the time at which it begins. The zone is that of an export's last config,
// or if the export is nil, of the cluster's.
func (r *remote) resolve(ctx context.Context, export codec.Commits, times ...*pastTime) error {
	days := slices.DeleteFunc(times, func(p *pastTime) bool { return p.day == nil })
	if len(days) == 0 {
		return nil
	}
	zone, err := r.zone(ctx, export)
	if err != nil {
		return err
	}
	for _, p := range days {
		p.time = p.day.Start(zone)
	}
	return nil
}

func (r *remote) zone(ctx context.Context, export codec.Commits) (*time.Location, error) {
	if export == nil {
		inForce, err := r.GetConfig(ctx, &ebbv1.GetConfigRequest{})
		if err != nil {
			return nil, err
		}
		return time.LoadLocation(inForce.GetTimeZone())
	}
	var last config.Calendar
	for commit, err := range export {
		if err != nil {
			return nil, err
		}
		for _, e := range commit.Events {
			if applied, ok := e.(event.ConfigApplied); ok {
				last = applied.Config.Calendar
			}
		}
	}
	return last.Location(), nil
}
