// Package backtest scores forecasters on past demand. At each step, a forecaster sees only the demand before that step.
package backtest

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/demandestimator/model/outlook"
	"github.com/ebb-scheduler/ebb/services/demandestimator/model/rise"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery"
)

// The forecasters, by their places in a set of forecasts.
const (
	lastWeek = iota
	orgLinearAdded
	orgLinearPooled
	empirical
	ebb
	forecasters
)

var names = [forecasters]string{
	lastWeek:        "last week's peak",
	orgLinearAdded:  "OrgLinear, quantiles added",
	orgLinearPooled: "OrgLinear, variances pooled",
	empirical:       "empirical rise",
	ebb:             "ebb",
}

// A Score is how well one forecaster gave the quantile of one pool's peak within one horizon.
type Score struct {
	Pool           work.Pool `json:"pool"`
	HorizonSeconds float64   `json:"horizon_seconds"`
	Forecaster     string    `json:"forecaster"`
	Forecasts      int       `json:"forecasts"`
	// PinballLoss is in GPUs. The true quantile makes it least.
	PinballLoss float64 `json:"pinball_loss"`
	// Coverage is the share of peaks that stayed within the forecast.
	Coverage float64 `json:"coverage"`
}

// Run forecasts at every sample, for each guarantee of the config and at its confidence, and scores
// the forecasts made from a time on. The samples are in order of time. Progress is told what share
// of them is done.
func Run(
	ctx context.Context, samples []ledgerquery.Sample, c config.Config, from time.Time, progress func(done float64),
) ([]Score, error) {
	settings := outlook.Settings{Horizons: c.Spot.Guarantees, Calendar: c.Calendar, OrgLinear: true}
	known := outlook.New(settings)

	trials := map[work.Pool][]*trial{}
	for i, s := range samples {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if trials[s.Pool] == nil {
			for _, horizon := range settings.Horizons {
				trials[s.Pool] = append(trials[s.Pool], newTrial(horizon, c.Spot.Confidence, from))
			}
		}
		pool := known.Add(s)
		published := pool.Forecast(c.Spot)
		for _, t := range trials[s.Pool] {
			horizon := t.windows.Horizon
			t.add(rise.Point{At: s.At, Level: s.Level, Peak: s.Peak}, peaks{
				orgLinearAdded:  pool.OrgLinearPeak(horizon, t.quantile, config.Added),
				orgLinearPooled: pool.OrgLinearPeak(horizon, t.quantile, config.Pooled),
				ebb:             s.Level + published.Within(horizon).At(t.quantile),
			})
		}
		if training := known.Training(); training != nil {
			known.Adopt(training())
		}
		progress(float64(i+1) / float64(len(samples)))
	}
	var scores []Score
	for _, pool := range slices.Sorted(maps.Keys(trials)) {
		for _, t := range trials[pool] {
			scores = append(scores, t.scores(pool)...)
		}
	}
	return scores, nil
}

type peaks [forecasters]unit.GPUs

type made struct {
	level unit.GPUs
	peaks peaks
}

// A trial is the scoring of one pool and horizon.
type trial struct {
	quantile  float64
	from      time.Time
	windows   rise.Windows[made]
	empirical *rise.Empirical
	week      []rise.Point // those of the last week that no later one tops

	scored        int
	loss, covered [forecasters]float64
}

func newTrial(horizon time.Duration, quantile float64, from time.Time) *trial {
	return &trial{
		quantile: quantile, from: from, windows: rise.Windows[made]{Horizon: horizon},
		empirical: rise.NewEmpirical(horizon),
	}
}

func (t *trial) add(p rise.Point, forecasts peaks) {
	closed, _ := t.windows.Advance(p)
	for _, w := range closed {
		t.score(w.Note.peaks, w.Note.level+w.Rise)
	}
	t.empirical.Add(p)
	t.week = append(slices.DeleteFunc(t.week, func(old rise.Point) bool {
		return old.Peak <= p.Peak || p.At.Sub(old.At) >= 7*unit.Day
	}), p)
	if !p.At.Before(t.from) {
		forecasts[empirical], forecasts[lastWeek] = p.Level+t.empirical.At(t.quantile), t.week[0].Peak
		t.windows.Open(p, made{p.Level, forecasts})
	}
}

func (t *trial) score(forecasts peaks, actual unit.GPUs) {
	t.scored++
	for i, forecast := range forecasts {
		over := (actual - forecast).Float()
		t.loss[i] += max(t.quantile*over, (t.quantile-1)*over)
		if over <= 0 {
			t.covered[i]++
		}
	}
}

func (t *trial) scores(pool work.Pool) (scores []Score) {
	for i, name := range names {
		if n := float64(t.scored); n > 0 {
			scores = append(scores, Score{
				pool, t.windows.Horizon.Seconds(), name, t.scored, t.loss[i] / n, t.covered[i] / n,
			})
		}
	}
	return scores
}
