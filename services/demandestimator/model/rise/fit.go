package rise

import "math"

const (
	// A few reweightings are enough once the evidence is large, since each fit starts from the last
	// and little has changed. While it is small they are cheap, and more are needed.
	fewest, most = 4, 24
	effort       = 12_000 // windows times reweightings
	sweeps       = 30
)

// fit returns the weights, none negative, under which the signals best give the target quantile
// of the rise. A signal that has not helped gets none.
//
// It minimises the pinball loss by majorising it with a weighted sum of squares (Hunter and Lange's
// MM algorithm), and solves each of those by coordinate descent.
func fit(weights vector, windows []Window[note]) vector {
	var mean float64
	for i := range windows {
		mean += windows[i].Rise.Float() / float64(len(windows))
	}
	smoothing := max(0.01, mean/10)
	for range min(most, max(fewest, effort/max(1, len(windows)))) {
		var gram [dimension]vector
		var moment vector
		for i := range windows {
			x, y := &windows[i].Note.signals, windows[i].Rise.Float()
			w := 1 / (smoothing + math.Abs(y-x.dot(&weights)))
			for row := range dimension {
				moment[row] += x[row] * (w*y + 2*target - 1)
				scaled := w * x[row]
				for column := range row + 1 {
					gram[row][column] += scaled * x[column]
				}
			}
		}
		descend(&weights, &gram, &moment)
	}
	return weights
}

// descend minimises w'Gw/2 − m'w over w ≥ 0, given the lower half of G.
func descend(weights *vector, gram *[dimension]vector, moment *vector) {
	for row := range dimension {
		for column := range row {
			gram[column][row] = gram[row][column]
		}
	}
	for range sweeps {
		for i := range dimension {
			if gram[i][i] < 1e-9 {
				weights[i] = 0
				continue
			}
			weights[i] = max(0, weights[i]+(moment[i]-gram[i].dot(weights))/gram[i][i])
		}
	}
}
