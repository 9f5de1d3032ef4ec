package history

import (
	"time"

	"github.com/ebb-scheduler/ebb/loadtest/internal/fleet"
	"github.com/ebb-scheduler/ebb/loadtest/internal/generator"
)

const (
	// clockSlack is how far Ebb lets clocks differ before it counts one as wrong.
	clockSlack = 2 * time.Second
	// chargeSlack is a second because charges are rounded up, and a second for the moments between report and commit.
	chargeSlack = 2 * time.Second
)

// CheckTimes finds where the log's time was not the true time. It names only the first such job, since one wrong
// commit can misdate all that follow.
func (h *History) CheckTimes(receipts []generator.Receipt, now time.Time) []string {
	var f findings
	if ahead := h.latest.Sub(now); ahead > clockSlack {
		f.add("the log's time is %v ahead of the true time", ahead.Round(time.Second))
	}
	for _, r := range receipts {
		at, logged := h.submittedAt[r.Job]
		if logged && !r.Asked.IsZero() && max(r.Asked.Sub(at), at.Sub(r.Answered)) > clockSlack {
			f.add("job %d was submitted between %v and %v, but the log says %v",
				r.Job, r.Asked.UTC(), r.Answered.UTC(), at.UTC())
			break
		}
	}
	return f
}

// CheckChargedTime finds each attempt that was charged for longer than any of its workers ran. It also returns the
// largest excess, allowed or not. Placement dates what a report says from when the report arrives, so the time that
// a report was under way is allowed too. A lost node reports no exit, so its attempts are allowed a lease.
func (h *History) CheckChargedTime(record fleet.Record, lease time.Duration) (_ []string, worst time.Duration) {
	var f findings
	ran, delay := map[Attempt]time.Duration{}, map[Attempt]time.Duration{}
	for _, life := range record {
		if attempt := (Attempt{life.Worker.Job, life.Worker.Attempt}); !life.Start.IsZero() {
			ran[attempt], delay[attempt] = max(ran[attempt], life.Ran()), max(delay[attempt], life.ReportDelay)
		}
	}
	for attempt, ran := range ran {
		var charged time.Duration
		for _, charge := range h.Charges[attempt] {
			charged += charge.GetDuration().AsDuration()
		}
		worst = max(worst, charged-ran)
		allowed := ran + delay[attempt] + chargeSlack
		if h.onLostNode[attempt] {
			allowed += lease
		}
		if charged > allowed {
			f.add("attempt %v was charged for %v, but ran for %v, and its reports took at most %v",
				attempt, charged, ran.Round(time.Millisecond), delay[attempt].Round(time.Millisecond))
		}
	}
	return f.sorted(), worst
}
