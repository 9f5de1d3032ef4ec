package fit

import (
	"slices"
)

// idleLinked is Idle, but with every worker's GPUs in one island if there is idle room for that.
func idleLinked(need Need, packer Packer) Fit {
	fit := Idle(need, packer)
	if !need.Pool.HasIslands() || !slices.ContainsFunc(fit.Slots, need.Pool.Straddles) {
		return fit
	}
	need.Shape.Worker.NVLink = true
	if linked := Idle(need, packer); linked.Slots != nil {
		return linked
	}
	return fit
}
