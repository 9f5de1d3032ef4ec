package metrics

import (
	"maps"
	"math/bits"
	"slices"
	"time"
)

// keptBits of a duration choose its bin. That is within 1/64, and makes at most 2,500 bins.
const keptBits = 7

// A Histogram holds durations, to the millisecond. The zero Histogram is empty.
type Histogram struct {
	Sum, Longest int64
	Bins         map[int64]int64 // by upper bound
}

func (h *Histogram) add(d time.Duration) {
	ms := d.Milliseconds()
	h.Sum, h.Longest = h.Sum+ms, max(h.Longest, ms)
	width := int64(1) << max(0, bits.Len64(uint64(ms))-keptBits)
	h.fill((ms+width-1)/width*width, 1)
}

func (h *Histogram) merge(other *Histogram) {
	h.Sum, h.Longest = h.Sum+other.Sum, max(h.Longest, other.Longest)
	for bound, count := range other.Bins {
		h.fill(bound, count)
	}
}

func (h *Histogram) fill(bound, count int64) {
	if h.Bins == nil {
		h.Bins = map[int64]int64{}
	}
	h.Bins[bound] += count
}

func (h *Histogram) count() (n int) {
	for _, inBin := range h.Bins {
		n += int(inBin)
	}
	return n
}

// mean is exact. It needs a duration to have been added.
func (h *Histogram) mean() time.Duration {
	return time.Duration(h.Sum/int64(h.count())) * time.Millisecond
}

// percentile returns a duration that so many in a hundred do not exceed. It errs only upwards.
func (h *Histogram) percentile(percent int) time.Duration {
	seen, all := 0, h.count()
	for _, bound := range slices.Sorted(maps.Keys(h.Bins)) {
		seen += int(h.Bins[bound])
		if 100*seen >= percent*all {
			return time.Duration(min(bound, h.Longest)) * time.Millisecond
		}
	}
	return 0
}
