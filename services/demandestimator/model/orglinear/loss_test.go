package orglinear

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

// randomWeights has two pools and two organizations, and no two weights alike.
func randomWeights() *weights {
	random := rand.New(rand.NewPCG(1, 0))
	w := initialWeights(random)
	w.pools, w.organizations = make(table, 2*width), make(table, 2*width)
	for _, g := range w.groups() {
		if g.lags {
			addNoise(g.values, 0.01, random)
		} else {
			addNoise(g.values, 0.3, random)
		}
	}
	return w
}

func TestGradientMatchesFiniteDifferences(t *testing.T) {
	examples := []example{
		{identity{0, 0}, window{noise(1), 0.5, 2, Moment{true, time.Monday, 9}}, [Horizon]float64{1, 0, -1, 2}},
		{identity{0, 0}, window{noise(2), -1, 1, Moment{false, time.Sunday, 0}}, [Horizon]float64{0, math.NaN(), 1, 1}},
		{identity{1, 1}, window{noise(3), 0, 3, Moment{true, time.Saturday, 23}}, [Horizon]float64{-2, 1, 0, 0}},
	}
	w := randomWeights()
	o, gradient := &objective{weights: w}, w.zeros()
	o.loss(examples, gradient)
	o.loss(examples, gradient) // nothing may be left over from the first

	// One random direction tries all of a group's weights at once.
	random, slopes := rand.New(rand.NewPCG(2, 0)), gradient.groups()
	for i, g := range w.groups() {
		const step = 1e-6
		direction := make([]float64, len(g.values))
		addNoise(direction, 1, random)
		move := func(by float64) float64 {
			for j := range direction {
				g.values[j] += by * direction[j]
			}
			return o.loss(examples, nil)
		}
		want := (move(step) - move(-2*step)) / (2 * step)
		move(step)
		var got float64
		for j := range direction {
			got += direction[j] * slopes[i].values[j]
		}
		if got == 0 || !(math.Abs(got-want) <= 1e-7+1e-5*math.Abs(want)) {
			t.Errorf("%s: slope %v, want %v", g.name, got, want)
		}
	}
}
