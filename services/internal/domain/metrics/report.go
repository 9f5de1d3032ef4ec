package metrics

import (
	"maps"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Report is the figures of the time from Start to End.
type Report struct {
	Start, End time.Time
	Total      Figures
	Pools      []PoolFigures // by name
}

// PoolFigures are those of one pool.
type PoolFigures struct {
	Pool work.Pool
	Figures
}

// Figures are defined in docs/reference/figures.md. One that has no data is nil.
type Figures struct {
	Idle          unit.GPUTime
	Fragmentation *float64
	// StrandedForSpot is the part of Stranded that only spot jobs waited for.
	Stranded, StrandedForSpot unit.GPUTime
	// WaitingDespiteFree counts jobs at the end, and its mean is over time.
	WaitingDespiteFree     int
	WaitingDespiteFreeMean *float64

	// FirstWaits is how many waits the mean and the p95 are of. NotStarted of them go on.
	FirstWaits, NotStarted      int
	FirstWaitMean, FirstWaitP95 *time.Duration
	SlowdownMean                *float64

	Attempts, Evictions int
	PreemptionRate      *float64
}

// Report returns the figures of the last so long. It reaches back to the start of a period, though
// not beyond what is kept, and ends now, or at the last commit if that is later.
//
// It changes nothing, and takes time in proportion to the jobs that have not ended.
func (r *Recorder) Report(last time.Duration, now time.Time) Report {
	end := max(r.now, instantOf(now))
	firstPeriod := max(r.periods.of(end-instant(last.Milliseconds())), r.periods.oldest(end))
	start := min(end, max(r.periods.start(firstPeriod), r.first))

	sums := make(map[*pool]*Tally, len(r.pools))
	for _, p := range r.pools {
		sum := &Tally{despiteFreeNow: p.level.despiteFree}
		for period, t := range p.tallies {
			if period >= firstPeriod {
				sum.merge(t)
			}
		}
		sum.hold(p.level, end-max(start, p.since))
		sums[p] = sum
	}
	for _, j := range r.jobs {
		sums[j.pool].countUnfinished(j, end)
	}

	report, total := Report{Start: start.time(), End: end.time()}, Tally{}
	for _, name := range slices.Sorted(maps.Keys(r.pools)) {
		sum := sums[r.pools[name]]
		total.merge(sum)
		report.Pools = append(report.Pools, PoolFigures{name, sum.figures(end - start)})
	}
	report.Total = total.figures(end - start)
	return report
}

func (t *Tally) figures(length instant) Figures {
	f := Figures{
		Idle:                   t.Idle,
		Fragmentation:          ratio(t.Fragmented, t.Idle),
		Stranded:               t.Stranded,
		StrandedForSpot:        t.StrandedForSpot,
		WaitingDespiteFree:     t.despiteFreeNow,
		WaitingDespiteFreeMean: ratio(t.DespiteFree, int64(length)),
		FirstWaits:             t.Waits.count(),
		NotStarted:             t.notStarted,
		SlowdownMean:           ratio(t.Slowdowns, 1000*int64(t.Slowed)),
		Attempts:               t.Attempts,
		Evictions:              t.Evictions,
		PreemptionRate:         ratio(t.Evictions, t.Attempts),
	}
	if f.FirstWaits > 0 {
		f.FirstWaitMean, f.FirstWaitP95 = new(t.Waits.mean()), new(t.Waits.percentile(95))
	}
	return f
}

func ratio[N ~int | ~int64](part, whole N) *float64 {
	if whole == 0 {
		return nil
	}
	return new(float64(part) / float64(whole))
}
