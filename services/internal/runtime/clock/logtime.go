package clock

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// slowdown is the part of its pace that the log's time gives up while it is ahead of the trusted time.
const slowdown = 100

// LogTime is the time with which one writer dates its commits. It never runs backwards, and is never
// before a commit that has been folded. If a commit from a wrong clock has put it ahead of the trusted
// time, it runs 1% slow until it has lost that lead. It is for one goroutine.
//
// While the log's time is ahead of the trusted time, the duration of a takeover is neither counted nor charged.
type LogTime struct {
	source *Source
	latest time.Time // that was folded or returned
	// At the last reading:
	now     time.Time
	elapsed time.Duration
	awake   time.Time // by the monotonic clock, which stands still while the machine is suspended
}

// NewLogTime returns the time of a writer that has folded commits up to a time.
func NewLogTime(source *Source, latest time.Time) *LogTime {
	return &LogTime{source: source, latest: latest}
}

// Fold takes in the time of a commit.
func (l *LogTime) Fold(at time.Time) { l.latest = unit.Later(l.latest, at) }

// A Reading is the log's time at one moment.
type Reading struct {
	Now time.Time
	// Trusted is the time by the clocks that are believed. It is never after Now.
	Trusted time.Time
	// Jump is how much more than the time for which the process has been awake lies between this
	// reading and the one before.
	Jump time.Duration
}

// Read returns the present.
func (l *LogTime) Read() Reading {
	r := Reading{Trusted: l.source.Now(l.latest)}
	r.Now = unit.Later(r.Trusted, l.latest)
	elapsed, awake := l.source.machine.SinceBoot(), l.source.machine.Monotonic()
	if !l.now.IsZero() {
		passed := elapsed - l.elapsed
		r.Now = unit.Later(r.Now, l.now.Add(passed-passed/slowdown))
		r.Jump = r.Now.Sub(l.now) - awake.Sub(l.awake)
	}
	l.now, l.latest, l.elapsed, l.awake = r.Now, r.Now, elapsed, awake
	return r
}
