package supervisor

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/ebb-scheduler/ebb/services/agent/internal/workerdir"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bootclock"
)

// A notice is the time that a worker has left between its signal and SIGKILL. The zero notice has not been given.
type notice struct {
	cause    workerdir.Stop
	killAt   bootclock.Instant
	deadline time.Time // killAt by the wall clock, which is what the job is told
}

func (n notice) given() bool { return n.killAt != 0 }

// stop gives notice once. Later calls can only bring the kill forward.
func (s *supervisor) stop(stop workerdir.Stop) {
	first, killAt := !s.notice.given(), stop.Limit(bootclock.Now().Add(stop.Notice))
	if first || killAt < s.notice.killAt {
		s.setNotice(stop, killAt)
	}
	if first {
		s.worker.signal(unix.SignalNum("SIG" + string(s.order.Signal)))
	}
}

// extendNotice gives back the time that the worker has spent frozen.
func (s *supervisor) extendNotice(by time.Duration) {
	if s.notice.given() {
		s.setNotice(s.notice.cause, s.control.Stop.Limit(s.notice.killAt.Add(by)))
	}
}

func (s *supervisor) setNotice(cause workerdir.Stop, killAt bootclock.Instant) {
	s.notice = notice{cause: cause, killAt: killAt, deadline: killAt.WallTime()}
	_ = s.order.NoticeFile.Post(s.notice.deadline, cause, s.order.User) // if this fails, the signal must do
}

// giveUp stops the worker because the supervisor itself must end.
func (s *supervisor) giveUp() {
	const why = "its supervisor was told to end"
	if !s.notice.given() {
		s.lost = &workerdir.Status{ExitedAt: time.Now(), Detail: why}
	}
	s.stop(workerdir.Stop{Notice: s.order.Notice, Outcome: work.NodeLost, Reason: why})
	s.leaving = true
}

// mustDie reports whether it is time for SIGKILL. A notice does not run out while the worker is frozen.
func (s *supervisor) mustDie(now bootclock.Instant) bool {
	if s.status.IsFrozen() {
		return s.leaving || s.control.Stop.Overdue(now)
	}
	return s.notice.given() && now >= s.notice.killAt
}
