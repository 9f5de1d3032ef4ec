// Package meter adds up GPU usage over time. It keeps a sliding window of that usage in bounded memory.
package meter

import (
	"slices"
	"sort"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// resolution is how many parts of the window a meter tells apart. Within one it takes the GPUs to
// have been steady.
const resolution = 256

// A Meter is a number of GPUs and its past. The zero Meter has always stood at zero.
type Meter struct {
	gpus  unit.GPUs
	last  Reading // at the latest change
	marks []Reading
}

// A Reading is the running total at a time. Totals may wrap around: only differences are used.
type Reading struct {
	At    int64 // Unix milliseconds
	Total unit.GPUTime
}

// Of returns the meter that stands at so many GPUs, and has the past that Readings gave.
func Of(gpus unit.GPUs, last Reading, marks []Reading) Meter { return Meter{gpus, last, marks} }

// Readings returns the meter's past: the reading at its latest change, and the marks that it has kept.
func (m *Meter) Readings() (last Reading, marks []Reading) { return m.last, m.marks }

// GPUs returns what the meter stands at.
func (m *Meter) GPUs() unit.GPUs { return m.gpus }

// Add changes the GPUs from a time on, and forgets what is more than a window older.
func (m *Meter) Add(at time.Time, gpus unit.GPUs, window time.Duration) {
	if now := at.UnixMilli(); now > m.last.At {
		m.advance(now, window.Milliseconds())
	}
	m.gpus += gpus
}

func (m *Meter) advance(now, window int64) {
	step, next := window/resolution, Reading{now, m.totalAt(now)}
	switch top := len(m.marks) - 1; {
	case top >= 0 && now-m.last.At >= step && m.marks[top] != m.last:
		// Both ends of a steady stretch are kept, or what came before would be smeared over it.
		m.marks = append(m.marks, m.last, next)
	case top < 0 || now-m.marks[top].At >= step:
		m.marks = append(m.marks, next)
	}
	m.last = next
	for len(m.marks) > 1 && m.marks[1].At <= now-window {
		m.marks = slices.Delete(m.marks, 0, 1)
	}
}

// Erase takes some GPUs out of a period that ended no later than the meter's latest change.
func (m *Meter) Erase(from, to time.Time, gpus unit.GPUs) {
	start, end := from.UnixMilli(), to.UnixMilli()
	erase := func(r *Reading) { r.Total -= unit.GPUTime(gpus) * unit.GPUTime(max(0, min(r.At, end)-start)) }
	erase(&m.last)
	for i := range m.marks {
		erase(&m.marks[i])
	}
}

// Between returns the GPU time from one moment to another. What has been forgotten counts as none.
func (m *Meter) Between(from, to time.Time) unit.GPUTime {
	return m.totalAt(to.UnixMilli()) - m.totalAt(from.UnixMilli())
}

func (m *Meter) totalAt(at int64) unit.GPUTime {
	if at >= m.last.At || len(m.marks) == 0 {
		return m.last.Total + unit.GPUTime(m.gpus)*unit.GPUTime(at-m.last.At)
	}
	if at <= m.marks[0].At {
		return m.marks[0].Total
	}
	i := sort.Search(len(m.marks), func(i int) bool { return m.marks[i].At > at })
	before, after := m.marks[i-1], m.last
	if i < len(m.marks) {
		after = m.marks[i]
	}
	return before.Total +
		unit.GPUTime(float64(after.Total-before.Total)*float64(at-before.At)/float64(after.At-before.At))
}
