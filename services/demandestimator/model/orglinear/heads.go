package orglinear

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// minDeviation, in scaled units, keeps the likelihood of an idle stretch from growing without end.
const minDeviation = 0.1

// folded is the model's heads as they are applied. The decomposition is linear, so A and B fold
// into one set of weights on x itself, and no window ever has to be decomposed or copied.
type folded struct{ mean, spread [Horizon]linear }

// linear computes lags·x + context·[τ; b] + bias, where x is a window's scaled peaks.
type linear struct {
	lags    hours
	total   float64 // of lags, by which the window's level is taken off
	context context
	bias    float64
}

func (l *linear) apply(w window, c *context) float64 {
	return (floats.Dot(l.lags[:], w.peaks[:])-l.total*w.level)/w.scale + floats.Dot(l.context[:], c[:]) + l.bias
}

// backward takes the gradient of apply's result, and adds to those of l and the context.
func (l *linear) backward(w window, c *context, d float64, dl *linear, dc *context) {
	floats.AddScaled(dl.lags[:], d/w.scale, w.peaks[:])
	dl.total -= d * w.level / w.scale
	floats.AddScaled(dl.context[:], d, c[:])
	dl.bias += d
	floats.AddScaled(dc[:], d, l.context[:])
}

func (f *folded) fold(w *weights) {
	for h := range Horizon {
		mean, spread := &f.mean[h], &f.spread[h]
		compose(&w.cycle.lags[h], &w.trend.lags[h], &mean.lags)
		floats.AddTo(mean.context[:], w.cycle.context[h][:], w.trend.context[h][:])
		spread.lags, spread.context = w.spread.lags[h], w.spread.context[h]
		mean.total, spread.total = sum(&mean.lags), sum(&spread.lags)
		mean.bias, spread.bias = w.meanBias[h], w.deviationBias[h]
	}
}

// unfold turns a gradient of the folded heads, which it uses up, into that of the weights.
func (f *folded) unfold(gradient *weights) {
	for h := range Horizon {
		mean, spread := &f.mean[h], &f.spread[h]
		floats.AddConst(mean.total, mean.lags[:])
		floats.AddConst(spread.total, spread.lags[:])
		decompose(&mean.lags, &gradient.cycle.lags[h], &gradient.trend.lags[h])
		gradient.cycle.context[h], gradient.trend.context[h] = mean.context, mean.context
		gradient.spread.lags[h], gradient.spread.context[h] = spread.lags, spread.context
		gradient.meanBias[h], gradient.deviationBias[h] = mean.bias, spread.bias
	}
}

// forecast returns μ and σ in the window's scaled units.
func (f *folded) forecast(w window, c *context) (scaled [Horizon]Gaussian) {
	for h := range scaled {
		scaled[h] = Gaussian{Mean: f.mean[h].apply(w, c), Deviation: minDeviation + softplus(f.spread[h].apply(w, c))}
	}
	return scaled
}

func softplus(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }

// softplusSlope returns the slope of softplus where its value is y.
func softplusSlope(y float64) float64 { return -math.Expm1(-y) }

func sum(x *hours) (total float64) {
	for _, v := range x {
		total += v
	}
	return total
}
