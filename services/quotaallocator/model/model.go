// Package model computes a pool's spot allowances from its forecast and from the outcomes of its spot jobs. Package
// quota turns an allowance into a limit for one job.
package model

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/forecast"
	"github.com/ebb-scheduler/ebb/services/internal/domain/quota"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// A Pool is what the model needs to know of one, besides its feedback.
type Pool struct {
	Forecast    forecast.Forecast
	LongestWait time.Duration // of a spot job, at the last sample
	Scale       Scale         // of the last quota
	Correction  Correction    // likewise
}

// Complete works out a quota's allowance for each guarantee from its feedback, and what it carries to the next quota.
// The policies that need no quota get ebb's, to show what it would lend.
func Complete(q *quota.Quota, c *config.Config, now time.Time, p Pool) {
	capacity, confidence := p.Forecast.Capacity, c.Spot.Confidence
	if c.Policy == config.GFS || c.Policy == config.Reactive {
		scale := Scale{Factor: 1}
		if p.Scale.Factor != 0 && c.Uses(config.Feedback) {
			scale = p.Scale.next(now, confidence, q.Feedback, p.LongestWait)
		}
		q.Scale, q.ScaleFellAt = scale.Factor, scale.FellAt
		for _, guarantee := range c.Spot.Guarantees {
			q.Allowances = append(q.Allowances, scale.allowance(c, p.Forecast.Within(guarantee), capacity))
		}
		return
	}
	var quick unit.GPUs
	if c.Uses(config.Feedback) {
		quick = quickCorrection(confidence, capacity, q.Feedback)
		q.Lasting = p.Correction.next(now, confidence, capacity, q.Feedback)
	}
	for _, guarantee := range c.Spot.Guarantees {
		q.Allowances = append(q.Allowances, headroom(c, p.Forecast.Within(guarantee), quick, max(0, q.Lasting), q.Feedback))
	}
}
