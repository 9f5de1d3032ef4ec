package model

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/forecast"
	"github.com/ebb-scheduler/ebb/services/internal/domain/quota"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

const (
	// Over the time of patience, in steps, the headroom eases from the promised quantile of the
	// rise to the median: a job that has waited long would rather take its chance.
	patience     = time.Hour
	steps        = 6
	lastQuantile = 0.5

	// Feedback adds at most this share of the pool, and takes away this share of the last step.
	maxRaise = 0.25
	relief   = 0.5
)

// headroom is the ebb policy's allowance. Its feedback is worked out afresh from each window, so
// nothing is counted twice and nothing winds up.
func headroom(c *config.Config, rise forecast.Rise, capacity unit.GPUs, f quota.Feedback) quota.Allowance {
	a, confidence := quota.Allowance{Guarantee: rise.Horizon}, c.Spot.Confidence
	if !c.Uses(config.Forecast) {
		rise = forecast.Rise{}
	}
	if !c.Uses(config.Feedback) {
		f = quota.Feedback{}
	}
	a.Correction = min(excessBroken(confidence, f), capacity.Scale(maxRaise)).Rounded()
	for step := range steps + 1 {
		eased := float64(step) / steps
		gpus := rise.At(confidence-eased*(confidence-lastQuantile)) + a.Correction.Scale(1-eased)
		// Long waits lower the headroom for the jobs that have them, and not for every newcomer.
		if step == steps && f.LongestWait >= patience && f.Broken == 0 {
			gpus = gpus.Scale(1 - relief)
		}
		// A sliver of headroom would keep a whole device idle.
		gpus = gpus.Rounded()
		if step == 0 || (gpus < a.Steps[len(a.Steps)-1].Headroom && c.Uses(config.Easing)) {
			a.Steps = append(a.Steps, quota.Step{Waited: patience * time.Duration(step) / steps, Headroom: gpus})
		}
	}
	return a
}

// excessBroken returns the GPUs whose guarantees were broken beyond what the promise allows.
func excessBroken(confidence float64, f quota.Feedback) unit.GPUs {
	allowed := (1 - confidence) * float64(f.Attempts)
	return f.BrokenGPUs.Scale(max(0, 1-allowed/float64(max(1, f.Broken))))
}
