package orglinear

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// tokens is how many embeddings describe a series: its GPU model, cluster and organization.
const tokens = 3

// An identity is a series' rows in the embedding tables.
type identity struct{ pool, organization int }

// A projection is a square matrix, by rows.
type projection [width * width]float64

func (p *projection) apply(in *vector) (out vector) {
	for i := range out {
		out[i] = floats.Dot(table(p[:]).row(i), in[:])
	}
	return out
}

// backward takes the gradient of apply's result, and adds to those of the matrix and the input.
func (p *projection) backward(in, dOut *vector, dp *projection, dIn []float64) {
	for i, d := range dOut {
		floats.AddScaled(table(dp[:]).row(i), d, in[:])
		floats.AddScaled(dIn, d, table(p[:]).row(i))
	}
}

// attention is one pass of the self-attention head, with the steps that its gradient needs.
type attention struct {
	identity
	inputs, queries, keys, values [tokens]vector
	shares                        [tokens][tokens]float64
	output                        [tokens * width]float64 // b
}

// attend computes b = softmax(QKᵀ/√width)·V.
func (w *weights) attend(id identity) attention {
	a := attention{identity: id}
	a.inputs = [tokens]vector{w.pools.lookup(id.pool), w.cluster, w.organizations.lookup(id.organization)}
	for i := range tokens {
		in := &a.inputs[i]
		a.queries[i], a.keys[i], a.values[i] = w.queries.apply(in), w.keys.apply(in), w.values.apply(in)
	}
	for i := range tokens {
		var scores [tokens]float64
		for j := range tokens {
			scores[j] = floats.Dot(a.queries[i][:], a.keys[j][:]) / math.Sqrt(width)
		}
		total := floats.LogSumExp(scores[:])
		for j := range tokens {
			a.shares[i][j] = math.Exp(scores[j] - total)
			floats.AddScaled(table(a.output[:]).row(i), a.shares[i][j], a.values[j][:])
		}
	}
	return a
}

// backward takes the gradient of b, and adds to that of the weights behind it.
func (a *attention) backward(w *weights, dOutput table, gradient *weights) {
	var dQueries, dKeys, dValues [tokens]vector
	for i := range tokens {
		var dShares [tokens]float64
		for j := range tokens {
			dShares[j] = floats.Dot(dOutput.row(i), a.values[j][:])
			floats.AddScaled(dValues[j][:], a.shares[i][j], dOutput.row(i))
		}
		average := floats.Dot(a.shares[i][:], dShares[:])
		for j := range tokens {
			dScore := a.shares[i][j] * (dShares[j] - average) / math.Sqrt(width)
			floats.AddScaled(dQueries[i][:], dScore, a.keys[j][:])
			floats.AddScaled(dKeys[j][:], dScore, a.queries[i][:])
		}
	}
	dInputs := [tokens][]float64{
		gradient.pools.row(a.pool), gradient.cluster[:], gradient.organizations.row(a.organization),
	}
	for i, dIn := range dInputs {
		w.queries.backward(&a.inputs[i], &dQueries[i], &gradient.queries, dIn)
		w.keys.backward(&a.inputs[i], &dKeys[i], &gradient.keys, dIn)
		w.values.backward(&a.inputs[i], &dValues[i], &gradient.values, dIn)
	}
}
