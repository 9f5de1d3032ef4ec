// Package outlook holds what the demand estimator knows about the demand of each pool and organization, and makes
// forecasts from it.
package outlook

import (
	"maps"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/demandestimator/model/orglinear"
	"github.com/ebb-scheduler/ebb/services/demandestimator/model/rise"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery"
)

const (
	// Recall is how much history a new outlook wants: OrgLinear's input, and two weeks to learn from.
	Recall = orglinear.Lookback*time.Hour + 14*unit.Day
	// trainEvery is counted on the samples' clock.
	trainEvery = unit.Day
	seed       = 1
)

// Settings are what forecasts depend on. When they change, an outlook is built afresh.
type Settings struct {
	Horizons []time.Duration
	Calendar config.Calendar
	// OrgLinear is whether that model forecasts too, and Untrained whether it keeps its first weights.
	OrgLinear, Untrained bool
}

// SettingsOf picks the settings out of a config. Only gfs has a use for OrgLinear.
func SettingsOf(c config.Config) Settings {
	gfs := c.Policy == config.GFS
	return Settings{
		Horizons: c.Spot.Guarantees, Calendar: c.Calendar, OrgLinear: gfs, Untrained: gfs && !c.Uses(config.OrgLinear),
	}
}

// An Outlook learns from demand samples, which it must be given in order.
type Outlook struct {
	Settings
	// Through is the time of the last sample.
	Through time.Time

	location *time.Location
	pools    map[work.Pool]*Pool
	model    *orglinear.Model
	trainAt  time.Time
}

// New returns an outlook that knows nothing.
func New(s Settings) *Outlook {
	return &Outlook{
		Settings: s, location: s.Calendar.Location(), pools: map[work.Pool]*Pool{}, model: orglinear.New(seed),
	}
}

func (o *Outlook) moment(t time.Time) orglinear.Moment {
	local := t.In(o.location)
	return orglinear.Moment{Working: o.Calendar.Working(local), Weekday: local.Weekday(), Hour: local.Hour()}
}

func (o *Outlook) newForecaster() *rise.Learned {
	return rise.NewLearned(o.Horizons, func(t time.Time) rise.Moment {
		m := o.moment(t)
		return rise.Moment{Working: m.Working, Hour: m.Hour}
	})
}

// Add learns from a sample, and returns its pool.
func (o *Outlook) Add(s ledgerquery.Sample) *Pool {
	if o.pools[s.Pool] == nil {
		o.pools[s.Pool] = &Pool{outlook: o, whole: o.newForecaster()}
	}
	o.Through = s.At
	if o.trainAt.IsZero() {
		o.trainAt = s.At.Add(trainEvery)
	}
	o.pools[s.Pool].add(s)
	return o.pools[s.Pool]
}

// A Trained is what a Training comes to.
type Trained struct {
	outlook *Outlook
	model   *orglinear.Model
}

// A Training is slow, and shares nothing that changes, so it may run on another goroutine.
type Training func() Trained

// Training returns the daily training of OrgLinear if that is due, or else nil.
func (o *Outlook) Training() Training {
	if !o.OrgLinear || o.Untrained || o.trainAt.IsZero() || o.Through.Before(o.trainAt) {
		return nil
	}
	o.trainAt = o.Through.Add(trainEvery)
	var data []orglinear.Series
	for _, name := range slices.Sorted(maps.Keys(o.pools)) {
		for _, org := range o.pools[name].organizations {
			series := org.hourly
			series.Peaks = slices.Clone(series.Peaks)
			data = append(data, series)
		}
	}
	model := o.model
	return func() Trained { return Trained{o, model.Train(data, o.moment)} }
}

// Adopt puts a trained model to use, unless it was trained for an outlook that has been replaced.
func (o *Outlook) Adopt(t Trained) {
	if t.outlook == o {
		o.model = t.model
	}
}
