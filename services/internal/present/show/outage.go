package show

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

func ofOutage(e event.Event, zone *time.Location) string {
	switch e := e.(type) {
	case event.LeasesExtended:
		return fmt.Sprintf("jobs run on for up to %s without the control plane", unit.FormatDuration(e.Duration))
	case event.LeasesShortened:
		return shorten(strings.Join(codec.Each(e.Nodes, func(n work.NodeName) string { return string(n) }), ","), 60)
	case event.WorkersExited:
		return fmt.Sprintf("attempt %s: its workers on %s have exited", e.Attempt, e.Node)
	case event.AttemptInterrupted:
		what := "it was frozen for"
		if e.ClockJumped {
			what = "the cluster's clock jumped by"
		}
		return fmt.Sprintf("attempt %s: %s %s from %s, which is not charged",
			e.Attempt, what, roughly(e.Duration), clockIn(zone, codec.EncodeTime(e.Start)))
	}
	return ""
}

func interruptedTime(job *ebbv1.Job) string {
	var total time.Duration
	for _, a := range job.GetAttempts() {
		total += a.GetInterrupted().AsDuration()
	}
	if total == 0 {
		return ""
	}
	return roughly(total) + " lost to an outage or a clock jump"
}

func ofRepair(e event.Event) string {
	switch e := e.(type) {
	case event.LogRepaired:
		if e.Restored {
			return fmt.Sprintf("restored by %s from a copy of %s", e.Actor, plural(int(e.IntactCommits), "commit"))
		}
		return fmt.Sprintf("repaired by %s; lost commits: %s",
			e.Actor, cmp.Or(Ranges(codec.Each(e.LostCommits, codec.EncodeRange)), "none"))
	case event.InvoiceNumbersSkipped:
		return fmt.Sprintf("the next invoice is number %d", e.Through+1)
	}
	return ""
}

// Ranges writes the first few of some ranges, as in "7, 12 to 15".
func Ranges(ranges []*ebbv1.Range) string {
	const most = 20
	texts := codec.Each(ranges[:min(most, len(ranges))], func(r *ebbv1.Range) string {
		if r.GetFirst() == r.GetLast() {
			return fmt.Sprint(r.GetFirst())
		}
		return fmt.Sprintf("%d to %d", r.GetFirst(), r.GetLast())
	})
	if len(ranges) > most {
		texts = append(texts, fmt.Sprintf("and %d more", len(ranges)-most))
	}
	return strings.Join(texts, ", ")
}
