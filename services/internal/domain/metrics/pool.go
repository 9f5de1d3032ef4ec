package metrics

import (
	"maps"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// An instant is in Unix milliseconds, so that stretches of time add up exactly.
type instant int64

const forever instant = 1 << 60

func instantOf(t time.Time) instant { return instant(t.UnixMilli()) }

func (i instant) time() time.Time { return time.UnixMilli(int64(i)).UTC() }

// duration is for the difference of two instants.
func (i instant) duration() time.Duration { return time.Duration(i) * time.Millisecond }

// periods cut the time from an origin on into equal parts, of which the latest few are kept.
type periods struct {
	origin, length instant
	kept           int64
}

// of returns the period of an instant, or the first for one before the origin.
func (p periods) of(at instant) int64 { return int64(max(0, at-p.origin) / p.length) }

func (p periods) start(period int64) instant { return p.origin + instant(period)*p.length }

// oldest returns the first period that is still kept at an instant.
func (p periods) oldest(at instant) int64 { return max(0, p.of(at)-p.kept+1) }

// A pool is how one pool stands, and has stood.
type pool struct {
	recorder *Recorder
	space    space
	demand   demand
	changed  bool

	level   level
	since   instant          // when the level was taken. The tallies reach up to then.
	tallies map[int64]*Tally // by period
}

// A level is what stays the same between commits.
type level struct {
	idle, fragmented, stranded, strandedForSpot unit.GPUs
	despiteFree                                 int
}

func (p *pool) touch() {
	if !p.changed {
		p.changed, p.recorder.changed = true, append(p.recorder.changed, p)
	}
}

// relevel counts the time at the old level, and takes the new one.
func (p *pool) relevel(now instant) {
	periods := p.recorder.periods
	for from := max(p.since, periods.start(periods.oldest(now))); from < now; {
		to := min(now, periods.start(periods.of(from)+1))
		p.tallyAt(from).hold(p.level, to-from)
		from = to
	}
	idle := p.space.idle
	stranded := min(idle, p.demand.all)
	p.since, p.level = now, level{
		idle:            idle,
		fragmented:      p.space.fragmented(),
		stranded:        stranded,
		strandedForSpot: stranded - min(idle, p.demand.all-p.demand.spot),
		despiteFree:     p.demand.within(idle),
	}
}

func (p *pool) tallyAt(at instant) *Tally {
	periods := p.recorder.periods
	if at < periods.origin {
		return &Tally{}
	}
	period := periods.of(at)
	if p.tallies[period] == nil {
		oldest := periods.oldest(at)
		maps.DeleteFunc(p.tallies, func(period int64, _ *Tally) bool { return period < oldest })
		p.tallies[period] = &Tally{}
	}
	return p.tallies[period]
}
