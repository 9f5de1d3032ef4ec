package model

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/forecast"
	"github.com/ebb-scheduler/ebb/services/internal/domain/quota"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// The bounds of GFS's factor η, and the wait beyond which it may rise.
const (
	minScale = 0.1
	maxScale = 4
	longWait = time.Hour
)

// A Scale is GFS's factor η, which the gfs and reactive policies multiply their quota by.
type Scale struct {
	Factor float64
	FellAt time.Time
}

// next is GFS's feedback rule. The factor falls at most once in a window, so that each eviction
// counts once, and it recovers while nothing runs, when there is no rate to go by.
//
// The descriptions of GFS leave three things open, which are Ebb's own choices: the bounds of the factor, the limit of
// one fall in a window, and the recovery while nothing runs.
func (s Scale) next(now time.Time, confidence float64, f quota.Feedback, longestWait time.Duration) Scale {
	tolerated, rate := 1-confidence, float64(f.Evictions)/float64(max(1, f.Attempts))
	switch {
	case rate >= 1.5*tolerated && now.Sub(s.FellAt) >= f.Window:
		s.Factor, s.FellAt = s.Factor*tolerated/rate, now
	case rate <= 0.5*tolerated && longestWait > longWait:
		s.Factor *= 1.5 - rate/tolerated
	case f.Attempts == 0 && s.Factor < 1:
		s.Factor = min(1, 1.5*s.Factor)
	}
	s.Factor = min(maxScale, max(minScale, s.Factor))
	return s
}

// allowance lends a multiple of the inventory: under gfs what the forecast leaves of the pool, and
// under reactive a fixed share of it.
func (s Scale) allowance(c *config.Config, rise forecast.Rise, capacity unit.GPUs) quota.Allowance {
	inventory := capacity.Scale(c.Spot.StaticShare)
	if c.Policy == config.GFS {
		inventory = capacity
		if c.Uses(config.Forecast) {
			inventory -= min(capacity, rise.OrgLinearPeak)
		}
	}
	return quota.Allowance{Guarantee: rise.Horizon, Limit: min(capacity, inventory.Scale(s.Factor).Rounded())}
}
