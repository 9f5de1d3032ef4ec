package orglinear

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// An objective measures weights against examples. It holds the room for doing so.
type objective struct {
	weights       *weights
	heads, dHeads folded
}

// loss returns the Gaussian negative log-likelihood per hour forecast, less its constant. Unless
// gradient is nil, it is set to the loss's gradient. Examples of one series should be adjacent,
// since they then share a pass of attention.
func (o *objective) loss(examples []example, gradient *weights) float64 {
	o.heads.fold(o.weights)
	if gradient != nil {
		o.dHeads = folded{}
		for _, g := range gradient.groups() {
			clear(g.values)
		}
	}
	share := 1 / float64(Horizon*len(examples))
	var total float64
	for len(examples) > 0 {
		who := o.weights.attend(examples[0].identity)
		var dWho [tokens * width]float64
		for ; len(examples) > 0 && examples[0].identity == who.identity; examples = examples[1:] {
			e := &examples[0]
			c := o.weights.context(e.moment, &who)
			forecast := o.heads.forecast(e.window, &c)
			total += surprise(&forecast, e)
			if gradient != nil {
				dc := o.backward(&forecast, e, &c, share)
				for i, row := range gradient.calendarRows(e.moment) {
					floats.AddScaled(row, 1, table(dc[:]).row(i))
				}
				floats.AddScaled(dWho[:], 1, dc[len(dc)-len(dWho):])
			}
		}
		if gradient != nil {
			who.backward(o.weights, dWho[:], gradient)
		}
	}
	if gradient != nil {
		o.dHeads.unfold(gradient)
	}
	return total * share
}

// surprise is log σ + z²/2, over the hours that were sampled.
func surprise(forecast *[Horizon]Gaussian, e *example) (total float64) {
	for h, g := range forecast {
		if sampled(e.targets[h]) {
			z := (e.targets[h] - g.Mean) / g.Deviation
			total += math.Log(g.Deviation) + z*z/2
		}
	}
	return total
}

// backward adds the gradient of a share of surprise to the heads', and returns the context's.
func (o *objective) backward(forecast *[Horizon]Gaussian, e *example, c *context, share float64) (dc context) {
	for h, g := range forecast {
		if sampled(e.targets[h]) {
			z := (e.targets[h] - g.Mean) / g.Deviation
			dMean := -z / g.Deviation
			dSpread := (1 - z*z) / g.Deviation * softplusSlope(g.Deviation-minDeviation)
			o.heads.mean[h].backward(e.window, c, share*dMean, &o.dHeads.mean[h], &dc)
			o.heads.spread[h].backward(e.window, c, share*dSpread, &o.dHeads.spread[h], &dc)
		}
	}
	return dc
}
