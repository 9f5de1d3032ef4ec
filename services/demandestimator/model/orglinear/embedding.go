package orglinear

import (
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
)

// embeddingNoise is the deviation of a new embedding. It is small, so that a weekday or an
// organization means little until the data says otherwise.
const embeddingNoise = 0.1

// stranger stands for the row of a pool or an organization that training has not met.
const stranger = -1

type vector = [width]float64

// A table holds embeddings end to end.
type table []float64

func (t table) rows() int { return len(t) / width }

func (t table) row(i int) []float64 { return t[i*width : (i+1)*width] }

// lookup returns an embedding. A stranger is taken for the average of those that are known.
func (t table) lookup(i int) (v vector) {
	if i != stranger {
		return vector(t.row(i))
	}
	for i := range t.rows() {
		floats.AddScaled(v[:], 1/float64(t.rows()), t.row(i))
	}
	return v
}

// enrol gives a key a row if it has none, near to where it stood as a stranger.
func enrol[K comparable](rows map[K]int, t *table, key K, random *rand.Rand) {
	if rowOf(rows, key) == stranger {
		v := t.lookup(stranger)
		addNoise(v[:], embeddingNoise, random)
		rows[key], *t = t.rows(), append(*t, v[:]...)
	}
}

// A context is [τ; b]: when a forecast is for, and whom.
type context = [contextWidth]float64

// calendarRows returns the three parts of τ, in place.
func (w *weights) calendarRows(m Moment) [3][]float64 {
	working := 0
	if m.Working {
		working = 1
	}
	return [3][]float64{
		table(w.working[:]).row(working), table(w.weekday[:]).row(int(m.Weekday)), table(w.hour[:]).row(m.Hour),
	}
}

func (w *weights) context(m Moment, who *attention) (c context) {
	for i, row := range w.calendarRows(m) {
		copy(table(c[:]).row(i), row)
	}
	copy(c[len(c)-len(who.output):], who.output[:])
	return c
}
