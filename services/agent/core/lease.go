package core

import (
	"slices"
	"time"
)

// A Grant is a lease as the control plane states it: a duration, counted from one of the node's reports.
type Grant struct {
	// ReportTime only names the report, since the wall clock may be set at any time.
	ReportTime time.Time
	Duration   time.Duration
	Serial     uint64
}

// A Lease is the time for which workers that could be requeued may run. It counts from when the node sent a report,
// so it ends before placement thinks that it has.
type Lease struct {
	Start, End Instant
	Serial     uint64
}

// rememberedReports is ample, since a grant names one of the last two reports.
const rememberedReports = 64

// sentReports are the times of the latest reports, oldest first.
type sentReports []Now

func (s *sentReports) add(now Now) { *s = append((*s)[max(0, len(*s)-rememberedReports):], now) }

// lastIsAnsweredBy tells an answer from a lease that the node did not ask for.
func (s sentReports) lastIsAnsweredBy(g *Grant) bool {
	return g != nil && len(s) > 0 && s[len(s)-1].Wall.Equal(g.ReportTime)
}

// lease returns false if there is no grant, or if it names no report that the node remembers.
func (s sentReports) lease(g *Grant) (Lease, bool) {
	if g == nil {
		return Lease{}, false
	}
	i := slices.IndexFunc(s, func(sent Now) bool { return sent.Wall.Equal(g.ReportTime) })
	if i < 0 {
		return Lease{}, false
	}
	return Lease{Start: s[i].Boot, End: s[i].Boot.Add(g.Duration), Serial: g.Serial}, true
}

// LeaseEnded reports whether a leased worker has lost the right to run, because its job may be running elsewhere.
func (c Control) LeaseEnded(now Instant) bool { return now >= c.LeaseEnd }

// followLease freezes the worker when its lease ends, and thaws it when the lease is renewed.
func (s *Supervisor) followLease(now Now) (do Actions) {
	if !s.Leased || s.Status.StartedAt.IsZero() || s.mustDie(now.Boot) {
		return do
	}
	switch ended := s.Control.LeaseEnded(now.Boot); {
	case ended && !s.Status.IsFrozen():
		s.Status.FrozenSince = now.Boot
		do.Freeze = true
	case !ended && s.Status.IsFrozen():
		if s.Notice.Given() { // the time spent frozen is given back
			s.Notice.KillAt = s.Control.Stop.Limit(s.Notice.KillAt.Add(now.Boot.Sub(s.Status.FrozenSince)))
			do.PostNotice = true
		}
		s.Status.EndFreeze(now)
		do.Thaw = true
	}
	return do
}
