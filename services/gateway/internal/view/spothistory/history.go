package spothistory

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// History returns the last so long of a pool, or of all if it is empty, at the finest scale that goes back so far.
func (r Record) History(only work.Pool, last time.Duration, now time.Time) *ebbv1.SpotHistory {
	scale := 0
	for scale < len(scales)-1 && last > scales[scale].span {
		scale++
	}
	start := now.Add(-last).Truncate(scales[scale].step)
	history := &ebbv1.SpotHistory{
		StartTime: codec.EncodeTime(start), EndTime: codec.EncodeTime(now), Step: durationpb.New(scales[scale].step),
	}
	for _, pool := range slices.Sorted(maps.Keys(r)) {
		if only == "" || pool == only {
			steps := from(start, r[pool][scale])
			history.Pools = append(history.Pools, &ebbv1.PoolSpotHistory{
				Pool: string(pool), Steps: codec.Each(steps, step.encode), Outcomes: addUp(steps),
			})
		}
	}
	return history
}

func (s step) encode() *ebbv1.SpotStep {
	encoded := &ebbv1.SpotStep{
		StartTime: codec.EncodeTime(s.start), CapacityGpus: s.capacity.encode(), OwnerDemandGpus: s.demand.encode(),
		SpotGpus: s.lent.encode(),
		Attempts: s.attempts, Evictions: s.evictions, BrokenGuarantees: s.broken,
		Guarantees: codec.Each(s.offers, func(o offer) *ebbv1.GuaranteeStep {
			return &ebbv1.GuaranteeStep{
				Guarantee: durationpb.New(o.guarantee), ForecastMedianGpus: o.median.encode(),
				ForecastHighGpus: o.high.encode(), QuotaGpus: o.quota.encode(),
				Attempts: o.attempts, Evictions: o.evictions, BrokenGuarantees: o.broken,
			}
		}),
	}
	if s.demand.samples > 0 {
		encoded.PeakOwnerDemandGpus = new(s.peak.Float())
	}
	return encoded
}

func (m mean) encode() *float64 {
	if m.samples == 0 {
		return nil
	}
	return new((m.sum / unit.GPUs(m.samples)).Float())
}

// addUp sums the outcomes of each guarantee, in all and by day.
func addUp(steps []step) (all []*ebbv1.GuaranteeOutcomes) {
	byGuarantee := map[time.Duration]*ebbv1.GuaranteeOutcomes{}
	for _, s := range slices.Backward(steps) {
		day := s.start.UTC().Format(time.DateOnly)
		for _, o := range s.offers {
			if o.attempts == 0 {
				continue
			}
			sums := byGuarantee[o.guarantee]
			if sums == nil {
				sums = &ebbv1.GuaranteeOutcomes{Guarantee: durationpb.New(o.guarantee), Total: &ebbv1.SpotOutcomes{}}
				byGuarantee[o.guarantee], all = sums, append(all, sums)
			}
			if len(sums.Days) == 0 || sums.Days[len(sums.Days)-1].GetDay() != day {
				sums.Days = append(sums.Days, &ebbv1.SpotOutcomes{Day: day})
			}
			for _, sum := range []*ebbv1.SpotOutcomes{sums.Total, sums.Days[len(sums.Days)-1]} {
				sum.Attempts += o.attempts
				sum.Evictions += o.evictions
				sum.BrokenGuarantees += o.broken
				sum.KeptFraction = float64(sum.Attempts-sum.BrokenGuarantees) / float64(sum.Attempts)
			}
		}
	}
	return all
}
