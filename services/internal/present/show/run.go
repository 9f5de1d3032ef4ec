package show

import (
	"cmp"
	"fmt"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// Waiting says in one line why a job waits, and when it may start.
func Waiting(e *ebbv1.Explanation, now time.Time) string {
	return fmt.Sprintf("job %s waits: %s. Start: %s", e.GetJobId(), Text(e.GetReason()), startOf(e, now))
}

// Running says where an attempt runs.
func Running(job *ebbv1.Job, a *ebbv1.Attempt) string {
	var nodes string
	if workers := a.GetWorkers(); len(workers) > 1 {
		nodes = " and " + plural(len(workers)-1, "more worker")
	}
	return fmt.Sprintf("job %s is running on %s%s (attempt %d)",
		job.GetId(), Text(a.GetWorkers()[0].GetNode()), nodes, a.GetNumber())
}

// Requeued says how an attempt ended that was not its job's last.
func Requeued(job *ebbv1.Job, a *ebbv1.Attempt) string {
	if job.WorkspaceGpus != nil {
		return fmt.Sprintf("the shell of workspace %s has ended: %s", job.GetName(), cmp.Or(Text(a.GetReason()), "it exited"))
	}
	return fmt.Sprintf("job %s is requeued after attempt %d: %s",
		job.GetId(), a.GetNumber(), clauses(Word(a.GetOutcome()), Text(a.GetReason())))
}

// TerminalCloses warns that a job's terminal is about to close. The reason may be unknown.
func TerminalCloses(id, reason string, in time.Duration, now time.Time) string {
	if reason != "" {
		reason = " (" + Text(reason) + ")"
	}
	return fmt.Sprintf("job %s must stop%s. This terminal closes at %s, in %s",
		id, reason, now.Add(in).Format(time.TimeOnly), in.Round(time.Second))
}
