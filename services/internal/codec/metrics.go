package codec

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/metrics"
)

// EncodeMetrics returns the protobuf form of a report.
func EncodeMetrics(r metrics.Report) *ebbv1.Metrics {
	return &ebbv1.Metrics{
		StartTime: EncodeTime(r.Start),
		EndTime:   EncodeTime(r.End),
		Total:     encodeFigures(r.Total),
		Pools: Each(r.Pools, func(p metrics.PoolFigures) *ebbv1.PoolMetrics {
			return &ebbv1.PoolMetrics{Pool: string(p.Pool), Figures: encodeFigures(p.Figures)}
		}),
	}
}

func encodeFigures(f metrics.Figures) *ebbv1.SchedulingFigures {
	return &ebbv1.SchedulingFigures{
		IdleGpuHours:               f.Idle.Hours(),
		Fragmentation:              f.Fragmentation,
		StrandedGpuHours:           f.Stranded.Hours(),
		StrandedForSpotGpuHours:    f.StrandedForSpot.Hours(),
		WaitingDespiteFreeGpus:     uint32(f.WaitingDespiteFree),
		WaitingDespiteFreeGpusMean: f.WaitingDespiteFreeMean,
		FirstWaits:                 uint32(f.FirstWaits),
		JobsNotStarted:             uint32(f.NotStarted),
		FirstWaitMean:              encodeWait(f.FirstWaitMean),
		FirstWaitP95:               encodeWait(f.FirstWaitP95),
		SlowdownMean:               f.SlowdownMean,
		Attempts:                   uint32(f.Attempts),
		Evictions:                  uint32(f.Evictions),
		PreemptionRate:             f.PreemptionRate,
	}
}

func encodeWait(d *time.Duration) *durationpb.Duration {
	if d == nil {
		return nil
	}
	return durationpb.New(*d)
}
