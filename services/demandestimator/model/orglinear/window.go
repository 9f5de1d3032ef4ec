package orglinear

import (
	"math"
	"slices"
	"time"
)

// minScale, in GPUs, is the scale of a series that has not moved.
const minScale = 0.25

// A window is what one forecast reads. The model sees it as (peak − level) ÷ scale, so that
// organizations of any size can share weights, and one that is new needs nothing stored.
type window struct {
	peaks  *hours  // in GPUs
	level  float64 // the last of them
	scale  float64 // the root mean square of their changes from hour to hour
	moment Moment  // of the first hour ahead
}

// A timeline is a series made ready for windows to be cut from it.
type timeline struct {
	Series
	// filled is Lookback hours of padding and then the peaks. The padding repeats the first sample,
	// and a gap repeats the sample before it.
	filled []float64
	// energy[i] is the sum of the squared changes within the first i hours.
	energy []float64
	first  int // the hour of the first sample
}

func sampled(peak float64) bool { return !math.IsNaN(peak) && !math.IsInf(peak, 0) }

func (s Series) at(hour int) time.Time { return s.Start.Add(time.Duration(hour) * time.Hour) }

// last returns at most the last n hours.
func (s Series) last(n int) Series {
	from := max(0, len(s.Peaks)-n)
	return Series{Key: s.Key, Start: s.at(from), Peaks: s.Peaks[from:]}
}

func newTimeline(s Series) *timeline {
	t := &timeline{Series: s, filled: make([]float64, Lookback+len(s.Peaks)), energy: make([]float64, 1+len(s.Peaks))}
	t.first = slices.IndexFunc(s.Peaks, sampled)
	if t.first < 0 {
		return t
	}
	previous := s.Peaks[t.first]
	for i := range Lookback {
		t.filled[i] = previous
	}
	for i, peak := range s.Peaks {
		if !sampled(peak) {
			peak = previous
		}
		t.filled[Lookback+i] = peak
		t.energy[i+1] = t.energy[i] + (peak-previous)*(peak-previous)
		previous = peak
	}
	return t
}

// window returns the window that ends just before an hour of the series.
func (t *timeline) window(hour int, calendar Calendar) window {
	w := window{peaks: (*hours)(t.filled[hour:]), scale: minScale, moment: calendar(t.at(hour))}
	w.level = w.peaks[Lookback-1]
	// Padding is no evidence of calm, so it is left out.
	if from := max(hour-Lookback, t.first) + 1; from < hour {
		w.scale = max(minScale, math.Sqrt((t.energy[hour]-t.energy[from])/float64(hour-from)))
	}
	return w
}
