package orglinear

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

const (
	// Adam moves every weight by about its rate, and neighbouring hours are so alike that the
	// Lookback weights of a head all move together. They need a far smaller rate than the rest.
	learningRate    = 1e-3
	lagLearningRate = 3e-5

	// maxGradient bounds a gradient's norm, so that one burst cannot fill Adam's memory.
	maxGradient = 10.0
)

const (
	meanDecay   = 0.9
	squareDecay = 0.999
	epsilon     = 1e-8
)

// adam is the optimizer of Kingma and Ba (2015).
type adam struct {
	weights, means, squares []group
	steps                   float64
}

func newAdam(w *weights) *adam {
	return &adam{weights: w.groups(), means: w.zeros().groups(), squares: w.zeros().groups()}
}

// step moves the weights against a gradient.
func (a *adam) step(gradient []group) {
	var norm float64
	for _, g := range gradient {
		norm += floats.Dot(g.values, g.values)
	}
	clip := maxGradient / max(maxGradient, math.Sqrt(norm))
	a.steps++
	unbias := math.Sqrt(1-math.Pow(squareDecay, a.steps)) / (1 - math.Pow(meanDecay, a.steps))
	for i, g := range gradient {
		rate := unbias * learningRate
		if g.lags {
			rate = unbias * lagLearningRate
		}
		weights, means, squares := a.weights[i].values, a.means[i].values, a.squares[i].values
		for j, d := range g.values {
			d *= clip
			means[j] = meanDecay*means[j] + (1-meanDecay)*d
			squares[j] = squareDecay*squares[j] + (1-squareDecay)*d*d
			weights[j] -= rate * means[j] / (math.Sqrt(squares[j]) + epsilon)
		}
	}
}
