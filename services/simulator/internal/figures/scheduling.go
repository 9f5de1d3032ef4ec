package figures

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/metrics"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement"
)

// Scheduling is what a live cluster reports as its metrics, under the same names, less the counts
// that a summary has already.
type Scheduling struct {
	Fragmentation          *float64 `json:"fragmentation"`
	Stranded               float64  `json:"stranded_gpu_hours"`
	StrandedForSpot        float64  `json:"stranded_for_spot_gpu_hours"`
	WaitingDespiteFreeMean *float64 `json:"waiting_despite_free_gpus_mean"`
	NotStarted             int      `json:"jobs_not_started"`
	FirstWaitMean          *float64 `json:"first_wait_mean"`
	FirstWaitP95           *float64 `json:"first_wait_p95"`
	SlowdownMean           *float64 `json:"slowdown_mean"`
	PreemptionRate         *float64 `json:"preemption_rate"`
}

// PoolScheduling is that of one pool.
type PoolScheduling struct {
	Pool work.Pool `json:"pool"`
	Scheduling
}

// A Watcher takes the metrics of a window from a run's log.
type Watcher struct {
	recorder *metrics.Recorder
	from, to time.Time
}

// NewWatcher returns one for a run that begins at start.
func NewWatcher(start time.Time, w Window) *Watcher {
	return &Watcher{metrics.From(start.Add(w.From)), start.Add(w.From), start.Add(w.To)}
}

// Watch records a commit. It fits replay.Settings.
func (w *Watcher) Watch(commit event.Commit, p placement.Service) {
	if !commit.Time.After(w.to) {
		w.recorder.Observe(commit, p.State())
	}
}

// Report returns the metrics, once the run is over.
func (w *Watcher) Report() metrics.Report { return w.recorder.Report(w.to.Sub(w.from), w.to) }

// AddMetrics completes a summary.
func (s *Summary) AddMetrics(r metrics.Report) {
	s.Scheduling = scheduling(r.Total)
	for _, p := range r.Pools {
		s.Pools = append(s.Pools, PoolScheduling{p.Pool, scheduling(p.Figures)})
	}
}

func scheduling(f metrics.Figures) Scheduling {
	return Scheduling{
		Fragmentation:          rounded(f.Fragmentation, 4),
		Stranded:               round(f.Stranded.Hours(), 1),
		StrandedForSpot:        round(f.StrandedForSpot.Hours(), 1),
		WaitingDespiteFreeMean: rounded(f.WaitingDespiteFreeMean, 2),
		NotStarted:             f.NotStarted,
		FirstWaitMean:          seconds(f.FirstWaitMean),
		FirstWaitP95:           seconds(f.FirstWaitP95),
		SlowdownMean:           rounded(f.SlowdownMean, 2),
		PreemptionRate:         rounded(f.PreemptionRate, 4),
	}
}

func rounded(x *float64, places int) *float64 {
	if x == nil {
		return nil
	}
	return new(round(*x, places))
}

func seconds(d *time.Duration) *float64 {
	if d == nil {
		return nil
	}
	return new(round(d.Seconds(), 1))
}
