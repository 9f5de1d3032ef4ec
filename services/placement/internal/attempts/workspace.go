package attempts

import (
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/intake/contract"
)

// releaseIdleWorkspaces stops those that have left their GPUs idle beyond their warning.
func (t *Tracker) releaseIdleWorkspaces(reports []work.WorkerReport) {
	for _, r := range reports {
		j := t.State.Job(r.Attempt.Job)
		if j != nil && j.Workspace != nil && j.Attempt != nil && j.Attempt.Idleness == work.IdleUnprotected {
			t.stop(j.Attempt, verdict{outcome: work.Requeued, reason: "its GPUs were idle", exitCode: work.NoExitCode})
		}
	}
}

// keepWorkspace takes the place of nextStep for a workspace, which ends only when it is cancelled.
func (t *Tracker) keepWorkspace(j *cluster.Job, run work.Run) {
	lostGPUs := run.Ran() && run.GPUs > 0 && (run.Outcome == work.Evicted || run.Outcome == work.Requeued)
	carriesOn := j.Requeuing || (run.Outcome.ClustersFault() && !lostGPUs && j.QuickLosses <= 1)
	if lostGPUs && !j.Requeuing {
		var update event.JobUpdated
		update, carriesOn = contract.WithoutGPUs(t.State, j)
		if carriesOn {
			t.Emit(update)
		}
	}
	if !carriesOn && j.Pause == nil {
		t.Emit(event.JobPaused{Job: j.ID, Actor: j.User})
	}
	t.Emit(requeue(j))
}
