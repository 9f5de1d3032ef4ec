package view

import (
	"maps"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view/spothistory"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/fairshare"
	"github.com/ebb-scheduler/ebb/services/internal/domain/forecast"
	"github.com/ebb-scheduler/ebb/services/internal/domain/metrics"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Capacity shows how the pools are used: forecasts, spot history, metrics and fair shares.
type Capacity struct {
	*Cursor
	state     *cluster.State
	paths     budgetPaths
	forecasts map[work.Pool]latestForecast
	spot      spothistory.Record
	metrics   *metrics.Recorder
}

// A latestForecast is of one pool. The forecasts of its organizations come less often.
type latestForecast struct {
	forecast.Forecast
	at, organizationsAt time.Time
}

func (v *Capacity) apply(at time.Time, e event.Event) {
	v.spot.Note(at, e, v.state)
	if published, ok := e.(event.ForecastPublished); ok {
		latest := latestForecast{published.Forecast, at, at}
		if before := v.forecasts[published.Pool]; len(published.Organizations) == 0 &&
			at.Sub(before.organizationsAt) < 2*time.Hour {
			latest.Organizations, latest.organizationsAt = before.Organizations, before.organizationsAt
		}
		v.forecasts[published.Pool] = latest
	}
}

// Forecasts returns the latest forecasts of a pool, or of all if it is empty, and perhaps those of
// the organizations that the caller is in.
func (v *Capacity) Forecasts(
	c authz.Caller, only work.Pool, byOrganization bool, now time.Time,
) (peaks []*ebbv1.PeakForecast) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	for _, pool := range slices.Sorted(maps.Keys(v.forecasts)) {
		if only != "" && pool != only {
			continue
		}
		f := v.forecasts[pool]
		for _, peak := range peaksOf(pool, "", f.at, f.Level, f.Rises) {
			peak.ReservedGpus = v.state.Reservations.Kept(pool, now, now.Add(peak.GetHorizon().AsDuration())).Float()
			peaks = append(peaks, peak)
		}
		for _, org := range f.Organizations {
			if byOrganization && c.In(v.state.Budgets.ByID(org.Organization), v.state) {
				peaks = append(peaks,
					peaksOf(pool, v.paths[org.Organization], f.organizationsAt, org.Level, org.Rises)...)
			}
		}
	}
	return peaks
}

// HasPool reports whether any node has ever been of a GPU model.
func (v *Capacity) HasPool(name work.Pool) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.state.Pool(name) != nil
}

func peaksOf(
	pool work.Pool, organization string, at time.Time, level unit.GPUs, rises []forecast.Rise,
) []*ebbv1.PeakForecast {
	return codec.Each(rises, func(r forecast.Rise) *ebbv1.PeakForecast {
		return &ebbv1.PeakForecast{
			Pool:         string(pool),
			Organization: organization,
			ForecastTime: codec.EncodeTime(at),
			Horizon:      durationpb.New(r.Horizon),
			LevelGpus:    level.Float(),
			Quantiles: codec.Each(r.Quantiles, func(q forecast.Quantile) *ebbv1.PeakQuantile {
				return &ebbv1.PeakQuantile{Probability: q.Probability, Gpus: (level + q.GPUs).Float()}
			}),
			Evidence: uint32(r.Evidence),
			Coverage: r.Coverage,
		}
	})
}

// SpotHistory returns the last so long of a pool, or of all if it is empty.
func (v *Capacity) SpotHistory(only work.Pool, last time.Duration, now time.Time) *ebbv1.SpotHistory {
	v.mu.RLock()
	defer v.mu.RUnlock()
	history := v.spot.History(only, last, now)
	history.Confidence = v.state.Config.Spot.Confidence
	return history
}

// Metrics returns how well the cluster has been scheduled in the last so long.
func (v *Capacity) Metrics(last time.Duration, now time.Time) metrics.Report {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.metrics.Report(last, now)
}

// Shares returns what each budget has had of a pool, or of all that have GPUs if it is empty.
// It returns nil if that takes more than so many rows.
func (v *Capacity) Shares(c authz.Caller, only work.Pool, byUser bool, most int, now time.Time) *ebbv1.Shares {
	v.mu.RLock()
	defer v.mu.RUnlock()
	shares := &ebbv1.Shares{Window: durationpb.New(v.state.Config.FairShare.Window)}
	shares.PoolWeights = map[string]float64{}
	for _, pool := range v.state.Pools() {
		if weight, together := v.state.Config.FairShare.ModelWeights.Of(pool.Name); together && len(pool.Nodes) > 0 {
			shares.PoolWeights[string(pool.Name)] = weight.Float()
		}
		if pool.Name == work.NoGPU || (pool.Name != only && (only != "" || len(pool.Nodes) == 0)) {
			continue
		}
		for _, line := range fairshare.Statement(v.state, pool, now) {
			if line.User == "" ||
				(byUser && c.SeesUsageOf(authz.Owner{Budget: line.Budget.ID, User: line.User}, v.state)) {
				shares.Rows = append(shares.Rows, v.shareRow(pool.Name, line, now))
			}
		}
		if len(shares.GetRows()) > most {
			return nil
		}
	}
	shares.Totals = totalShares(shares.GetRows())
	return shares
}

func (v *Capacity) shareRow(pool work.Pool, line fairshare.Line, now time.Time) *ebbv1.ShareRow {
	row := &ebbv1.ShareRow{
		Pool:                string(pool),
		Budget:              line.Budget.Path,
		User:                line.User,
		Fraction:            line.Fraction,
		DeliveredGpuHours:   line.Delivered.Hours(),
		PromisedGpuHours:    line.Promised.Hours(),
		UnallocatedGpuHours: line.Unallocated.Hours(),
	}
	if !math.IsInf(line.Standing, 0) { // JSON has no number for that
		row.Standing = &line.Standing
	}
	if line.User != "" {
		return row
	}
	row.Share, row.OwedGpuHours = new(line.Budget.ShareIn(pool).Float()), new(line.Owed.Hours())
	if line.Budget.Parent == nil {
		used := line.Budget.Debug.Between(now.Add(-unit.Day), now)
		row.DebugGpuHoursLeft = new(max(0, v.state.DebugAllowance(line.Budget)-used).Hours())
	}
	return row
}
