package generate

import (
	"math"
	"math/rand/v2"
)

// A histogram is a distribution of positive numbers, in rising buckets.
type histogram []bucket

// A bucket's values are spread evenly on a logarithmic scale.
type bucket struct{ weight, from, to float64 }

func (h histogram) weight() (total float64) {
	for _, b := range h {
		total += b.weight
	}
	return total
}

func (h histogram) draw(random *rand.Rand) float64 {
	at := random.Float64() * h.weight()
	for _, b := range h {
		if at < b.weight {
			return b.from * math.Pow(b.to/b.from, at/b.weight)
		}
		at -= b.weight
	}
	return h.highest()
}

func (h histogram) drawWhole(random *rand.Rand) int { return int(math.Round(h.draw(random))) }

func (h histogram) highest() float64 { return h[len(h)-1].to }

func (h histogram) mean() float64 {
	var sum float64
	for _, b := range h {
		if b.from == b.to {
			sum += b.weight * b.from
		} else {
			sum += b.weight * (b.to - b.from) / math.Log(b.to/b.from)
		}
	}
	return sum / h.weight()
}
