package facts

import (
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/codec/snapshotv1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/metrics"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// EncodeMetrics returns the protobuf form of a snapshot of a metrics recorder.
func EncodeMetrics(s metrics.Snapshot) *snapshotv1.Metrics {
	return &snapshotv1.Metrics{
		FirstCommitTime: s.FirstCommit, LastCommitTime: s.LastCommit,
		Pools: codec.EachEntry(s.Pools, func(name work.Pool, p metrics.PoolSnapshot) (string, *snapshotv1.MetricsPool) {
			return string(name), encodeMetricsPool(p)
		}),
	}
}

// DecodeMetrics returns the plain form of a snapshot of a metrics recorder.
func DecodeMetrics(s *snapshotv1.Metrics) metrics.Snapshot {
	return metrics.Snapshot{
		FirstCommit: s.GetFirstCommitTime(), LastCommit: s.GetLastCommitTime(),
		Pools: codec.EachEntry(s.GetPools(),
			func(name string, p *snapshotv1.MetricsPool) (work.Pool, metrics.PoolSnapshot) {
				return work.Pool(name), decodeMetricsPool(p)
			}),
	}
}

func encodeMetricsPool(p metrics.PoolSnapshot) *snapshotv1.MetricsPool {
	return &snapshotv1.MetricsPool{
		Tallies:        codec.EachEntry(p.Tallies, encodeMetricsTally),
		TalliedTime:    p.TalliedTo,
		JobSubmitTimes: codec.CastKeys[uint64](p.SubmittedAt),
		Nodes:          codec.Each(p.Nodes, func(name work.NodeName) string { return string(name) }),
		WorkerKinds: codec.Each(p.Workers, func(w metrics.WorkerKind) *snapshotv1.MetricsWorkerKind {
			return &snapshotv1.MetricsWorkerKind{
				GpuMillis: int64(w.Need.GPUs), CpuMillis: int64(w.Need.CPUs), MemoryBytes: int64(w.Need.Memory),
				Nvlink: w.Need.NVLink, SurveyedNodes: uint32(w.Surveyed),
			}
		}),
		Recent: codec.Each(p.Recent, func(s metrics.Submission) *snapshotv1.MetricsSubmission {
			return &snapshotv1.MetricsSubmission{WorkerKind: uint32(s.Worker), GpuMillis: int64(s.GPUs)}
		}),
	}
}

func decodeMetricsPool(p *snapshotv1.MetricsPool) metrics.PoolSnapshot {
	return metrics.PoolSnapshot{
		Tallies:     codec.EachEntry(p.GetTallies(), decodeMetricsTally),
		TalliedTo:   p.GetTalliedTime(),
		SubmittedAt: codec.CastKeys[work.JobID](p.GetJobSubmitTimes()),
		Nodes:       codec.Each(p.GetNodes(), func(name string) work.NodeName { return work.NodeName(name) }),
		Workers: codec.Each(p.GetWorkerKinds(), func(w *snapshotv1.MetricsWorkerKind) metrics.WorkerKind {
			need := work.Resources{
				GPUs: unit.GPUs(w.GetGpuMillis()), CPUs: unit.CPUs(w.GetCpuMillis()),
				Memory: unit.Bytes(w.GetMemoryBytes()), NVLink: w.GetNvlink(),
			}
			return metrics.WorkerKind{Need: need, Surveyed: int(w.GetSurveyedNodes())}
		}),
		Recent: codec.Each(p.GetRecent(), func(s *snapshotv1.MetricsSubmission) metrics.Submission {
			return metrics.Submission{Worker: int(s.GetWorkerKind()), GPUs: unit.GPUs(s.GetGpuMillis())}
		}),
	}
}

func encodeMetricsTally(period int64, t *metrics.Tally) (int64, *snapshotv1.MetricsTally) {
	return period, &snapshotv1.MetricsTally{
		IdleGpuTime: int64(t.Idle), FragmentedGpuTime: int64(t.Fragmented), StrandedGpuTime: int64(t.Stranded),
		StrandedForSpotGpuTime: int64(t.StrandedForSpot), WaitingDespiteFree: t.DespiteFree,
		WaitBins: t.Waits.Bins, TotalWaitMillis: t.Waits.Sum, LongestWaitMillis: t.Waits.Longest,
		TotalSlowdown: t.Slowdowns, SlowedJobs: int64(t.Slowed),
		Attempts: int64(t.Attempts), Evictions: int64(t.Evictions),
	}
}

func decodeMetricsTally(period int64, t *snapshotv1.MetricsTally) (int64, *metrics.Tally) {
	return period, &metrics.Tally{
		Idle:            unit.GPUTime(t.GetIdleGpuTime()),
		Fragmented:      unit.GPUTime(t.GetFragmentedGpuTime()),
		Stranded:        unit.GPUTime(t.GetStrandedGpuTime()),
		StrandedForSpot: unit.GPUTime(t.GetStrandedForSpotGpuTime()),
		DespiteFree:     t.GetWaitingDespiteFree(),
		Waits: metrics.Histogram{
			Bins: t.GetWaitBins(), Sum: t.GetTotalWaitMillis(), Longest: t.GetLongestWaitMillis(),
		},
		Slowdowns: t.GetTotalSlowdown(), Slowed: int(t.GetSlowedJobs()),
		Attempts: int(t.GetAttempts()), Evictions: int(t.GetEvictions()),
	}
}
