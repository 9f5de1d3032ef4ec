package orglinear

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
)

func noise(seed uint64) *hours {
	var x hours
	addNoise(x[:], 1, rand.New(rand.NewPCG(seed, 0)))
	return &x
}

func TestTrendIsTheCentredAverageWithEdgesRepeated(t *testing.T) {
	x := noise(1)
	var cycle, trend hours
	decompose(x, &cycle, &trend)
	for i := range x {
		var want float64
		for j := i - 12; j <= i+12; j++ {
			want += x[min(max(j, 0), Lookback-1)] / 25
		}
		if math.Abs(trend[i]-want) > 1e-12 || math.Abs(cycle[i]-(x[i]-want)) > 1e-12 {
			t.Fatalf("hour %d: trend %v and cycle %v, want %v and %v", i, trend[i], cycle[i], want, x[i]-want)
		}
	}
}

func TestFoldedHeadsFollowTheFormulas(t *testing.T) {
	w := randomWeights()
	var f folded
	f.fold(w)
	win := window{peaks: noise(2), level: 0.7, scale: 3}
	who := w.attend(identity{})
	c := w.context(Moment{Hour: 5}, &who)

	var x, cycle, trend hours
	for i, peak := range win.peaks {
		x[i] = (peak - win.level) / win.scale
	}
	decompose(&x, &cycle, &trend)
	for h, got := range f.forecast(win, &c) {
		times := func(head *head, lags *hours) float64 {
			return floats.Dot(head.lags[h][:], lags[:]) + floats.Dot(head.context[h][:], c[:])
		}
		want := Gaussian{
			Mean:      times(&w.cycle, &cycle) + times(&w.trend, &trend) + w.meanBias[h],
			Deviation: minDeviation + math.Log(1+math.Exp(times(&w.spread, &x)+w.deviationBias[h])),
		}
		if math.Abs(got.Mean-want.Mean) > 1e-9 || math.Abs(got.Deviation-want.Deviation) > 1e-9 {
			t.Errorf("hour %d: got %v, want %v", h, got, want)
		}
	}
}
