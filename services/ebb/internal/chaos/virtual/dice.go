package virtual

import (
	"math/rand/v2"
	"time"
)

// Dice are seeded random numbers.
type Dice struct{ *rand.Rand }

// NewDice returns the same numbers for the same two seeds.
func NewDice(a, b uint64) Dice { return Dice{rand.New(rand.NewPCG(a, b))} }

// Chance is true with a probability.
func (d Dice) Chance(p float64) bool { return d.Float64() < p }

// Between returns a duration from low up to high.
func (d Dice) Between(low, high time.Duration) time.Duration {
	return low + time.Duration(d.Int64N(int64(high-low)+1))
}

// Pick returns one of some choices.
func Pick[T any](d Dice, choices ...T) T { return choices[d.IntN(len(choices))] }
