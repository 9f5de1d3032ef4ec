package invariant

import (
	"fmt"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

func checkRestraints(j *cluster.Job, e event.Event) error {
	b := j.Batch
	switch e := e.(type) {
	case event.JobBackedOff:
		if e.Retry && j.Retried >= j.Retry.Times {
			return fmt.Errorf("job %d is retried more than %d times", j.ID, j.Retry.Times)
		}
		return nil
	case event.JobAdmitted, event.JobRequeued:
		if b != nil && b.Array.Limit > 0 && b.Active >= b.Array.Limit {
			return fmt.Errorf("job %d joins the queue beyond the limit of array %d", j.ID, b.ID)
		}
	case event.ReservationMade, event.HoldPlaced, event.AttemptPlaced:
	default:
		return nil
	}
	switch {
	case j.Pause != nil:
		return fmt.Errorf("job %d goes ahead although it is paused", j.ID)
	case b != nil && (len(b.Awaits) > 0 || b.Doom != nil):
		return fmt.Errorf("job %d goes ahead although a dependency is unmet", j.ID)
	}
	return nil
}

func recountBatches(s *cluster.State) error {
	active := map[*cluster.Batch]int{}
	for j := range s.Jobs() {
		if j.Batch == nil {
			continue
		}
		active[j.Batch] += 0
		if j.Queued() || j.Hold != nil || j.Attempt != nil {
			active[j.Batch]++
		}
	}
	for b, actual := range active {
		if b.Active != actual {
			return fmt.Errorf("batch %d counts %d jobs as active, but it has %d", b.ID, b.Active, actual)
		}
		for _, d := range b.Awaits {
			if progress, live := s.Progress(d.On); !live || progress.Fulfils(d.Until) != work.Pending {
				return fmt.Errorf("batch %d still waits for %s, although that is settled", b.ID, d)
			}
		}
	}
	return nil
}
