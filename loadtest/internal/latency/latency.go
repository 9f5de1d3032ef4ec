// Package latency summarizes a set of timings.
package latency

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// A Sample is timings in any order.
type Sample []time.Duration

// Quantile returns the least timing that a share q of them do not exceed, or 0 if there is none.
func (s Sample) Quantile(q float64) time.Duration {
	if len(s) == 0 {
		return 0
	}
	rank := int(math.Ceil(q * float64(len(s))))
	return slices.Sorted(slices.Values(s))[max(rank, 1)-1]
}

// Median returns the middle timing.
func (s Sample) Median() time.Duration { return s.Quantile(0.5) }

// Worst returns the longest timing.
func (s Sample) Worst() time.Duration { return s.Quantile(1) }

func (s Sample) String() string {
	return fmt.Sprintf("median %v, p99 %v, worst %v", Round(s.Median()), Round(s.Quantile(0.99)), Round(s.Worst()))
}

// Round keeps three significant digits.
func Round(d time.Duration) time.Duration {
	step := time.Nanosecond
	for d/step >= 1000 {
		step *= 10
	}
	return d.Round(step)
}
