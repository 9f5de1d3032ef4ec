package show

import (
	"cmp"
	"io"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// IsStoppedWorkspace reports whether a job is a workspace that waits to be resumed.
func IsStoppedWorkspace(job *ebbv1.Job) bool {
	return job.WorkspaceGpus != nil && job.GetState() == ebbv1.State_STATE_QUEUED && job.GetHeldBy() != ""
}

// Workspaces writes a line for each workspace.
func Workspaces(w io.Writer, jobs []*ebbv1.Job) error {
	rows := [][]string{{"NAME", "JOB", "STATE", "GPUS", "DIRECTORY", "LAST SHELL ENDED"}}
	for _, job := range jobs {
		state, ending := Word(job.GetState()), ""
		if IsStoppedWorkspace(job) {
			state = "stopped"
		}
		for _, a := range job.GetAttempts() {
			if a.GetEndTime() != nil {
				ending = cmp.Or(a.GetReason(), "it exited")
			}
		}
		gpus := number(job.GetGpus())
		if job.GetGpus() != job.GetWorkspaceGpus() {
			gpus += " (created with " + number(job.GetWorkspaceGpus()) + ")"
		}
		rows = append(rows, []string{job.GetName(), job.GetId(), state, gpus, job.GetWorkingDir(), ending})
	}
	return fitted(w, rows, give{cut: []string{"LAST SHELL ENDED", "DIRECTORY"}})
}
