package agent

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"time"

	"github.com/ebb-scheduler/ebb/services/agent/core"
	"github.com/ebb-scheduler/ebb/services/agent/internal/workerdir"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// reportFiles are what a worker touches to report. Being able to is its credential: they are in its
// scratch directory, which is its user's alone and goes with the attempt. A file keeps its time
// while the agent or the control plane is away, so a report neither waits for them nor is lost.
type reportFiles struct{ checkpoint, working string }

// reportVariables tells a new worker how to report.
func reportVariables(scratch string, inContainer bool) map[string]string {
	prefix := filepath.Join(scratch, ".ebb-"+rand.Text())
	env := map[string]string{work.CheckpointVariable: prefix + ".checkpoint", work.WorkingVariable: prefix + ".working"}
	if inContainer {
		env["EBB_BIN"] = standInPath(scratch)
	} else if self, err := os.Executable(); err == nil {
		env["EBB_BIN"] = self
	}
	return env
}

// standIn is ebb report for a container, whose image may lack the libraries that this program needs.
const standIn work.Script = `#!/bin/sh
case "$*" in
"report checkpoint") echo checkpoint > "$` + work.CheckpointVariable + `" ;;
"report working") echo working > "$` + work.WorkingVariable + `" ;;
*) echo 'ebb: in a container, expected "report checkpoint" or "report working"' >&2; exit 2 ;;
esac
`

func standInPath(scratch string) string { return filepath.Join(scratch, ".ebb") }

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
