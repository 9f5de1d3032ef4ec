package core

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/forecast"
	"github.com/ebb-scheduler/ebb/services/internal/quota"
	"github.com/ebb-scheduler/ebb/services/internal/unit"
)

const (
	// Over the time of patience, in steps, the headroom eases from the promised quantile of the
	// rise to the median: a job that has waited long would rather take its chance.
	patience     = time.Hour
	steps        = 6
	lastQuantile = 0.5

	// Feedback adds at most this share of the pool, and takes away at most this share of the headroom.
	maxRaise  = 0.25
	maxRelief = 0.5
)

func allowance(rise forecast.Rise, confidence float64, capacity unit.GPUs, f quota.Feedback) quota.Allowance {
	a := quota.Allowance{Guarantee: rise.Horizon, Correction: wholeGPUs(correction(rise.At(confidence), confidence, capacity, f))}
	for step := range steps + 1 {
		eased := float64(step) / steps
		quantile := confidence - eased*(confidence-lastQuantile)
		headroom := wholeGPUs(max(0, rise.At(quantile)+a.Correction.Scale(1-eased)))
		if step == 0 || headroom < a.Steps[len(a.Steps)-1].Headroom {
			a.Steps = append(a.Steps, quota.Step{Waited: patience * time.Duration(step) / steps, Headroom: headroom})
		}
	}
	return a
}

// correction keeps back the GPUs whose guarantees were broken beyond what the promise allows.
// If none were broken while jobs waited past all patience, it lends more instead.
func correction(headroom unit.GPUs, confidence float64, capacity unit.GPUs, f quota.Feedback) unit.GPUs {
	if f.Broken > 0 {
		allowed := (1 - confidence) * float64(f.Attempts)
		excess := max(0, 1-allowed/float64(f.Broken))
		return min(f.BrokenGPUs.Scale(excess), capacity.Scale(maxRaise))
	}
	overdue := max(0, float64(f.LongestWait)/float64(patience)-1)
	return -headroom.Scale(maxRelief * min(1, overdue))
}

// wholeGPUs rounds, because a sliver of headroom would keep a whole device idle.
func wholeGPUs(g unit.GPUs) unit.GPUs { return g.Scale(1/float64(unit.GPU)) * unit.GPU }
