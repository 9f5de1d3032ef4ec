package timeline

import (
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/replay"
)

// Held is the mean number of GPUs that attempts held, by class.
type Held [work.Unallocated + 1]float64

// Occupy records what a finished run's attempts held. Samples would miss the short ones.
func (t *Timeline) Occupy(jobs []replay.Job) {
	from, to := t.From.Sub(t.start), t.To.Sub(t.start)
	for _, j := range jobs {
		for _, a := range j.Attempts {
			pool := t.Pools[a.Pool]
			for at, end := max(a.Start, from), min(a.End, to); pool != nil && at < end; {
				stepStart := at - (at-from)%t.Step
				stepEnd := min(stepStart+t.Step, to)
				pool.Steps[(at-from)/t.Step].Held[j.Class] += j.GPUsOf(a).Hours(min(end, stepEnd)-at) / (stepEnd - stepStart).Hours()
				at = stepEnd
			}
		}
	}
}
