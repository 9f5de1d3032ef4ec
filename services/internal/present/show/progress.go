package show

import (
	"fmt"
	"slices"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

func lastCheckpoint(job *ebbv1.Job, now time.Time) string {
	for _, a := range slices.Backward(job.GetAttempts()) {
		if at := a.GetCheckpointTime(); at != nil {
			return fmt.Sprintf("%s (%s ago), in attempt %d",
				clockIn(now.Location(), at), roughly(max(0, now.Sub(at.AsTime()))), a.GetNumber())
		}
	}
	return ""
}

func restartTime(job *ebbv1.Job) string {
	for _, a := range slices.Backward(job.GetAttempts()) {
		if a.GetRestart() != nil {
			return fmt.Sprintf("%s from start to working, in attempt %d",
				roughly(a.GetRestart().AsDuration()), a.GetNumber())
		}
	}
	return ""
}

func lostWork(a *ebbv1.Attempt) string {
	switch lost := a.GetLostWork(); {
	case lost == nil:
		return ""
	case lost.AsDuration() == 0:
		return "nothing"
	default:
		return roughly(lost.AsDuration())
	}
}
