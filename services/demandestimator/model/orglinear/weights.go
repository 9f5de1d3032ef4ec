package orglinear

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
)

const (
	width        = 8         // of every embedding
	contextWidth = 6 * width // three embeddings in τ, and three in b
)

// weights are all that is learnt. Gradients and Adam's moments have the same shape.
type weights struct {
	cycle, trend, spread    head // A, B and S
	meanBias, deviationBias [Horizon]float64
	working                 [2 * width]float64
	weekday                 [7 * width]float64
	hour                    [24 * width]float64
	cluster                 [width]float64
	pools, organizations    table
	queries, keys, values   projection
}

// A head maps past hours and a context to one number for each hour ahead.
type head struct {
	lags    [Horizon][Lookback]float64
	context [Horizon][contextWidth]float64
}

// A group is a run of weights that play one part.
type group struct {
	name   string
	values []float64
	lags   bool // whether they multiply past hours
}

// groups lists every weight once, in a fixed order.
func (w *weights) groups() []group {
	groups := []group{
		{name: "mean bias", values: w.meanBias[:]},
		{name: "deviation bias", values: w.deviationBias[:]},
		{name: "working", values: w.working[:]},
		{name: "weekday", values: w.weekday[:]},
		{name: "hour", values: w.hour[:]},
		{name: "cluster", values: w.cluster[:]},
		{name: "pools", values: w.pools},
		{name: "organizations", values: w.organizations},
		{name: "queries", values: w.queries[:]},
		{name: "keys", values: w.keys[:]},
		{name: "values", values: w.values[:]},
	}
	for h := range Horizon {
		groups = append(groups,
			group{name: "cycle lags", values: w.cycle.lags[h][:], lags: true},
			group{name: "trend lags", values: w.trend.lags[h][:], lags: true},
			group{name: "spread lags", values: w.spread.lags[h][:], lags: true},
			group{name: "cycle context", values: w.cycle.context[h][:]},
			group{name: "trend context", values: w.trend.context[h][:]},
			group{name: "spread context", values: w.spread.context[h][:]},
		)
	}
	return groups
}

func initialWeights(random *rand.Rand) *weights {
	w := &weights{}
	for _, head := range []*head{&w.cycle, &w.trend, &w.spread} {
		for h := range Horizon {
			floats.AddConst(1.0/Lookback, head.lags[h][:])
			floats.AddConst(1.0/Lookback, head.context[h][:])
		}
	}
	for _, embeddings := range [][]float64{w.working[:], w.weekday[:], w.hour[:], w.cluster[:]} {
		addNoise(embeddings, embeddingNoise, random)
	}
	for _, p := range []*projection{&w.queries, &w.keys, &w.values} {
		addNoise(p[:], 1/math.Sqrt(width), random)
	}
	return w
}

func addNoise(values []float64, deviation float64, random *rand.Rand) {
	for i := range values {
		values[i] += deviation * random.NormFloat64()
	}
}

func (w *weights) clone() *weights {
	c := *w
	c.pools, c.organizations = slices.Clone(w.pools), slices.Clone(w.organizations)
	return &c
}

// zeros returns weights of the same shape, all zero.
func (w *weights) zeros() *weights {
	return &weights{pools: make(table, len(w.pools)), organizations: make(table, len(w.organizations))}
}
