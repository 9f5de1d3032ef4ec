package rig_test

import (
	"time"

	"pgregory.net/rapid"

	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// reporting is how a job's workers report. The zero value is silence.
type reporting struct {
	every     time.Duration // between checkpoints
	until     time.Duration // into an attempt, after which it reports no more of them; 0 for never
	onNotice  bool
	workingIn time.Duration
}

// progress returns what a worker that has started has reported by now.
func (r reporting) progress(p work.WorkerReport, now time.Time, signalled bool) work.Progress {
	reported := p.Progress
	if signalled && r.onNotice {
		reported.CheckpointedAt = now
		return reported
	}
	ran := now.Sub(p.StartedAt)
	if r.workingIn > 0 && ran >= r.workingIn {
		reported.WorkingAt = p.StartedAt.Add(r.workingIn)
	}
	if r.until > 0 {
		ran = min(ran, r.until)
	}
	if r.every > 0 && ran >= r.every {
		reported.CheckpointedAt = p.StartedAt.Add(ran.Truncate(r.every))
	}
	return reported
}

func drawReporting(t *rapid.T) reporting {
	return reporting{
		every:     pick(t, "checkpoints", 0, 0, time.Second, 90*time.Second),
		until:     pick(t, "reports until", 0, 2*time.Minute),
		onNotice:  pick(t, "checkpoints on notice", false, false, true),
		workingIn: pick(t, "working in", 0, time.Second, time.Minute),
	}
}
