package metrics

import (
	"maps"
	"math/bits"
	"slices"
	"time"
)

// keptBits of a duration choose its bin. That is within 1/64, and makes at most 2,500 bins.
const keptBits = 7

// A histogram holds durations, to the millisecond. The zero histogram is empty.
type histogram struct {
	count        int
	sum, longest int64
	bins         map[int64]int // by upper bound
}

func (h *histogram) add(d time.Duration) {
	ms := d.Milliseconds()
	h.count, h.sum, h.longest = h.count+1, h.sum+ms, max(h.longest, ms)
	width := int64(1) << max(0, bits.Len64(uint64(ms))-keptBits)
	h.fill((ms+width-1)/width*width, 1)
}

func (h *histogram) merge(other *histogram) {
	h.count, h.sum, h.longest = h.count+other.count, h.sum+other.sum, max(h.longest, other.longest)
	for bound, count := range other.bins {
		h.fill(bound, count)
	}
}

func (h *histogram) fill(bound int64, count int) {
	if h.bins == nil {
		h.bins = map[int64]int{}
	}
	h.bins[bound] += count
}

// mean is exact. It needs a duration to have been added.
func (h *histogram) mean() time.Duration {
	return time.Duration(h.sum/int64(h.count)) * time.Millisecond
}

// percentile returns a duration that so many in a hundred do not exceed. It errs only upwards.
func (h *histogram) percentile(percent int) time.Duration {
	seen := 0
	for _, bound := range slices.Sorted(maps.Keys(h.bins)) {
		seen += h.bins[bound]
		if 100*seen >= percent*h.count {
			return time.Duration(min(bound, h.longest)) * time.Millisecond
		}
	}
	return 0
}
