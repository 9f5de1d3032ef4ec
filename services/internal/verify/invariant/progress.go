package invariant

import (
	"fmt"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

func checkCheckpoint(at time.Time, j *cluster.Job, e event.AttemptCheckpointed) error {
	a := j.Attempt
	if a == nil {
		return nil // folding it fails
	}
	last, onNotice := a.Reported.CheckpointedAt, a.Stop != nil && !e.At.Before(a.Stop.NoticeAt)
	var interval time.Duration
	if !last.IsZero() && !onNotice {
		interval = e.At.Sub(last)
	}
	switch {
	case e.At.Before(a.StartedAt) || e.At.After(at):
		return fmt.Errorf("attempt %s has a checkpoint outside its run", e.Attempt)
	case a.Reported.OnNotice || !e.At.After(last) || (interval != 0 && interval < work.CheckpointGap):
		return fmt.Errorf("attempt %s has a checkpoint too soon after its last", e.Attempt)
	case e.Interval != interval:
		return fmt.Errorf("attempt %s misstates the time between its checkpoints", e.Attempt)
	}
	return checkReporter(j, e.Pool, e.Organization)
}

func checkRestart(at time.Time, j *cluster.Job, e event.AttemptBeganWork) error {
	if a := j.Attempt; a != nil && (e.Restart < 0 || a.StartedAt.Add(e.Restart).After(at)) {
		return fmt.Errorf("attempt %s begins work outside its run", e.Attempt)
	}
	return checkReporter(j, e.Pool, e.Organization)
}

func checkReporter(j *cluster.Job, pool work.Pool, organization work.BudgetID) error {
	if pool != j.Pool.Name || organization != j.Payer.Organization() {
		return fmt.Errorf("job %d reports for another pool or organization", j.ID)
	}
	return nil
}

func checkLoss(j *cluster.Job, e event.AttemptEnded) error {
	if j.Attempt == nil {
		return nil
	}
	known := j.Habits.Checkpoints && e.Ran() && e.Outcome.ClustersFault()
	saved := unit.Later(e.StartedAt, j.Attempt.Reported.CheckpointedAt)
	if known != (e.LostWork != nil) || (known && *e.LostWork != max(0, e.NoticeAt.Sub(saved))) {
		return fmt.Errorf("attempt %s misstates the work that it lost", e.Attempt)
	}
	return nil
}
