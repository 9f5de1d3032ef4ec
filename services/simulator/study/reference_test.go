package study

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

// A plainJob is a job in the naive reference, which counts the GPUs of one node and sorts afresh at each event.
type plainJob struct {
	id, gpus       int
	left, expected time.Duration
	running        bool
}

func (j *plainJob) remaining() time.Duration { return max(0, j.expected) }

// reference returns when each of the trace's jobs ends.
func reference(t *trace.Trace, policy config.Policy, restart time.Duration) []time.Duration {
	ends, arrived := make([]time.Duration, len(t.Jobs)), 0
	var present []*plainJob // in order of arrival
	for now := time.Duration(0); arrived < len(t.Jobs) || len(present) > 0; {
		step := time.Duration(math.MaxInt64)
		if arrived < len(t.Jobs) {
			step = t.Jobs[arrived].Submit - now
		}
		for _, j := range present {
			if j.running {
				step = min(step, j.left)
			}
		}
		now += step
		present = slices.DeleteFunc(present, func(j *plainJob) bool {
			if j.running {
				j.left, j.expected, ends[j.id] = j.left-step, j.expected-step, now
			}
			return j.left == 0
		})
		for ; arrived < len(t.Jobs) && t.Jobs[arrived].Submit == now; arrived++ {
			j := t.Jobs[arrived]
			present = append(present, &plainJob{
				id: arrived, gpus: j.GPUs.Devices(), left: j.Duration, expected: j.Estimate,
			})
		}
		if gpus := len(t.Nodes[0].Devices); policy.NeverPreempts() {
			startInOrder(present, gpus, policy == config.EASY)
		} else {
			chooseAfresh(present, gpus, policy == config.ServerFilling, restart)
		}
	}
	return ends
}

func byRemaining(jobs []*plainJob) []*plainJob {
	return slices.SortedStableFunc(slices.Values(jobs), func(a, b *plainJob) int {
		return cmp.Compare(a.remaining(), b.remaining())
	})
}

func startInOrder(present []*plainJob, free int, backfill bool) {
	for _, j := range present {
		if j.running {
			free -= j.gpus
		}
	}
	blocked, dueIn, spare := false, time.Duration(0), 0
	for _, j := range present {
		switch {
		case j.running:
		case j.gpus <= free && (!blocked || j.remaining() <= dueIn):
			j.running, free = true, free-j.gpus
		case j.gpus <= min(free, spare):
			j.running, free, spare = true, free-j.gpus, spare-j.gpus
		case !backfill:
			return
		case !blocked:
			blocked, spare = true, free-j.gpus
			for _, other := range byRemaining(present) {
				if other.running && (spare < 0 || other.remaining() == dueIn) {
					dueIn, spare = other.remaining(), spare+other.gpus
				}
			}
		}
	}
}

func chooseAfresh(present []*plainJob, free int, largestFirst bool, restart time.Duration) {
	order := byRemaining(present)
	if largestFirst {
		cut := 0
		for needed := 0; cut < len(order) && needed < free; cut++ {
			needed += order[cut].gpus
		}
		slices.SortStableFunc(order[:cut], func(a, b *plainJob) int { return b.gpus - a.gpus })
	}
	for _, j := range order {
		if j.gpus <= free {
			j.running, free = true, free-j.gpus
		} else if j.running {
			j.running, j.left, j.expected = false, j.left+restart, j.expected+restart
		}
	}
}
