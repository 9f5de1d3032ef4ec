package agent

import (
	"os"
	"time"

	"github.com/ebb-scheduler/ebb/services/agent/core"
	"github.com/ebb-scheduler/ebb/services/agent/internal/workerdir"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// reportFiles are what a worker touches to report. Being able to is its credential: they are in its
// scratch directory, which is its user's alone and goes with the attempt. A file keeps its time
// while the agent or the control plane is away, so a report neither waits for them nor is lost.
type reportFiles struct{ checkpoint, working string }

func reportFilesOf(dir workerdir.Dir) reportFiles {
	order, _, _ := dir.Order().Load() // without one, nothing was started
	return reportFiles{checkpoint: order.Env[work.CheckpointVariable], working: order.Env[work.WorkingVariable]}
}

// update adds what the worker has reported since.
func (f reportFiles) update(p work.Progress) work.Progress {
	if at := touchedAt(f.checkpoint); at.After(p.CheckpointedAt) {
		p.CheckpointedAt = at
	}
	if p.WorkingAt.IsZero() {
		p.WorkingAt = touchedAt(f.working)
	}
	return p
}

// touchedAt neither opens nor follows what the job has put there, which could be anything.
func touchedAt(path string) time.Time {
	info, err := os.Lstat(path)
	if err != nil || info.ModTime().After(time.Now()) {
		return time.Time{}
	}
	return info.ModTime()
}

// worthTelling keeps a worker that reports in a tight loop from making its node do the same.
func worthTelling(p, told work.Progress) bool {
	return !p.WorkingAt.Equal(told.WorkingAt) || p.CheckpointedAt.Sub(told.CheckpointedAt) >= core.HeartbeatEvery
}
