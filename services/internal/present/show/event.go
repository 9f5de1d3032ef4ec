package show

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/forecast"
	"github.com/ebb-scheduler/ebb/services/internal/domain/quota"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Event writes one event on one line. What a config changed follows, a line for each change.
func Event(w io.Writer, logged *ebbv1.LoggedEvent) error {
	e, err := codec.DecodeEvent(logged.GetEvent())
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%6d  %s  %-20s  %s\n",
		logged.GetPosition(), clock(logged.GetTime()), codec.EventType(logged.GetEvent()), Summary(e, time.Local))
	for _, change := range logged.GetEvent().GetConfigApplied().GetChanges() {
		if err == nil {
			_, err = fmt.Fprintf(w, "%6d  %41s  %s\n", logged.GetPosition(), "", Text(change))
		}
	}
	return err
}

// Summary says in one line what an event's type does not.
func Summary(e event.Event, zone *time.Location) string {
	return Text(strings.TrimSuffix(cmp.Or(ofJob(e, zone), ofSweep(e), ofAttempt(e, zone), ofBilling(e), ofCluster(e),
		ofDrain(e, zone), ofSuspicion(e), ofReservation(e, zone),
		ofGPU(e), ofThrash(e), ofToken(e, zone), ofDelivery(e), ofOutage(e, zone), ofRepair(e),
		ofAccount(e, zone), ofNotification(e)), ": "))
}

func ofJob(e event.Event, zone *time.Location) string {
	switch e := e.(type) {
	case event.JobSubmitted:
		return fmt.Sprintf("job %d: %s, %s, by %s",
			e.Job, e.Spec.Class, shapeGPUs(e.Spec.Shape), e.Spec.User)
	case event.JobCancelRequested:
		return fmt.Sprintf("job %d: by %s", e.Job, e.Actor)
	case event.JobRequeueRequested:
		return fmt.Sprintf("job %d: by %s", e.Job, e.Actor)
	case event.EligibilityChanged:
		return fmt.Sprintf("job %d: selector %s", e.Job, e.Selector)
	case event.JobReopened:
		return fmt.Sprintf("job %d: by %s", e.Job, e.Actor)
	case event.JobBackedOff:
		return fmt.Sprintf("job %d: until %s", e.Job, e.Until.In(zone).Format(time.TimeOnly))
	case event.JobRequeued:
		return fmt.Sprintf("job %d", e.Job)
	case event.JobEnded:
		return fmt.Sprintf("job %d %s: %s", e.Job, Word(ebbv1.State(e.Ending)), e.Reason)
	case event.StartPlanned:
		nodes := codec.Each(e.KeptNodes, func(b work.KeptNode) string { return string(b.Node) })
		return fmt.Sprintf("job %d: on %s, %s %s",
			e.Job, shorten(strings.Join(nodes, ","), 60), due(e.Estimated), clockIn(zone, codec.EncodeTime(e.DueAt)))
	case event.PlannedStartDropped:
		return fmt.Sprintf("job %d: %s", e.Job, e.Reason)
	case event.EvictionDeferred:
		return fmt.Sprintf("job %d waits until %s for GPUs to come free, before it evicts %s",
			e.Job, clockIn(zone, codec.EncodeTime(e.Until)), plural(e.Victims, "attempt"))
	case event.HoldPlaced:
		if e.Cost == 0 { // there was none, or it is hidden from the caller
			return fmt.Sprintf("job %d: on %s%s", e.Job, nodesOf(e.Slots), asDebug(e.Debug))
		}
		return fmt.Sprintf("job %d: on %s, at a cost of %s%s", e.Job, nodesOf(e.Slots), e.Cost, asDebug(e.Debug))
	case event.HoldReleased:
		return fmt.Sprintf("job %d: %s", e.Job, e.Reason)
	}
	return ""
}

func ofAttempt(e event.Event, zone *time.Location) string {
	switch e := e.(type) {
	case event.AttemptPlaced:
		return fmt.Sprintf("attempt %s: on %s%s", e.Attempt, nodesOf(e.Slots), asDebug(e.Debug))
	case event.AttemptStarted:
		return fmt.Sprintf("attempt %s", e.Attempt)
	case event.AttemptCheckpointed:
		return fmt.Sprintf("attempt %s: at %s", e.Attempt, clockIn(zone, codec.EncodeTime(e.At)))
	case event.AttemptBeganWork:
		return fmt.Sprintf("attempt %s: %s after its start", e.Attempt, roughly(e.Restart))
	case event.AttemptEvicted:
		text := fmt.Sprintf("attempt %s (%s): %s, losing %s of work",
			e.Attempt, cause(ebbv1.Cause(e.Cause)), e.Reason, roughly(e.LostWork))
		if e.Broken {
			text += "; its guarantee is broken"
		}
		if e.Refunded {
			text += "; its GPU time is refunded to its budget"
		}
		return text
	case event.AttemptStopOrdered:
		return fmt.Sprintf("attempt %s: %s", e.Attempt, e.Reason)
	case event.IdlenessChanged:
		return fmt.Sprintf("attempt %s: %s", e.Attempt, cmp.Or(
			idleConsequence(ebbv1.Idleness(e.Idleness), clockIn(zone, codec.EncodeTime(e.Deadline))), "it uses its GPUs again"))
	case event.NoticeShortened:
		if e.Actor != "" {
			return fmt.Sprintf("attempt %s: it is killed at once, by order of %s", e.Attempt, e.Actor)
		}
		return fmt.Sprintf("attempt %s: it is killed at %s, for the deadline of a drain",
			e.Attempt, clockIn(zone, codec.EncodeTime(e.KillAt)))
	case event.AttemptEnded:
		text := fmt.Sprintf("attempt %s %s: %s", e.Attempt, Word(ebbv1.Outcome(e.Outcome)), e.Reason)
		if e.LostWork != nil {
			text += fmt.Sprintf("; according to its progress reports it lost %s of work", roughly(*e.LostWork))
		}
		return text
	}
	return ""
}

func ofCluster(e event.Event) string {
	switch e := e.(type) {
	case event.ConfigApplied:
		return fmt.Sprintf("revision %d, by %s: %s", e.Revision, cmp.Or(e.Actor, "default"), e.Reason)
	case event.NodeJoined:
		return clauses(fmt.Sprintf("%s: %d GPUs in pool %s, %s CPUs, %s",
			e.Node, len(e.Devices), e.Pool, e.CPUs, e.Memory), traits(e.Traits))
	case event.NodeTraitsChanged:
		return fmt.Sprintf("%s: %s", e.Node, cmp.Or(traits(e.Traits), "none"))
	case event.NodeWithdrawn:
		return fmt.Sprintf("%s: %s", e.Node, e.Reason)
	case event.NodeLost:
		if e.Actor != "" {
			return fmt.Sprintf("%s: declared by %s", e.Node, e.Actor)
		}
		return string(e.Node)
	case event.NodeResized:
		return fmt.Sprintf("%s: %s CPUs, %s", e.Node, e.CPUs, e.Memory)
	case event.NodeRemoved:
		return fmt.Sprintf("%s: by %s", e.Node, e.Actor)
	case event.NodeReturned:
		return string(e.Node)
	case event.DemandSampled:
		return fmt.Sprintf("pool %s: owner jobs want %s of %s GPUs, with a peak of %s",
			e.Pool, e.Level, e.Capacity, e.Peak)
	case event.DemandImported:
		return fmt.Sprintf("pool %s: %s of past demand from %s UTC, by %s",
			e.Pool, plural(len(e.Levels), "sample"), e.Start.Format(time.DateTime), e.Actor)
	case event.ForecastPublished:
		return fmt.Sprintf("pool %s: 9 times in 10, demand rises by at most %s",
			e.Pool, strings.Join(codec.Each(e.Rises, rise), ", "))
	case event.QuotaPublished:
		return fmt.Sprintf("pool %s: %s, after %s",
			e.Pool, strings.Join(codec.Each(e.Allowances, allowance), ", "), plural(e.Feedback.Evictions, "eviction"))
	case event.RunTimesPublished:
		return "new run times for " + plural(len(e.Runs), "group") + " of similar jobs"
	case event.CostModelPublished:
		return fmt.Sprintf("pool %s: a lost GPU-hour costs %s, and a restart takes %s",
			e.Pool, e.LostGPUHour, unit.FormatDuration(e.Restart))
	}
	return ""
}

func ofDrain(e event.Event, zone *time.Location) string {
	switch e := e.(type) {
	case event.NodeDrainOrdered:
		return fmt.Sprintf("%s: from %s, deadline %s, by %s: %s",
			e.Node, clockIn(zone, codec.EncodeTime(e.BeginsAt)),
			cmp.Or(clockIn(zone, codec.EncodeTime(e.Deadline)), "none"), e.Actor, e.Reason)
	case event.NodeDrainBegan:
		return string(e.Node)
	case event.NodeResumed:
		return fmt.Sprintf("%s: by %s", e.Node, e.Actor)
	case event.HookFailed:
		return fmt.Sprintf("%s: attempt %s: %s", e.Node, e.Attempt, e.Reason)
	}
	return ""
}

func ofThrash(e event.Event) string {
	switch e := e.(type) {
	case event.PreemptionBackedOff:
		return fmt.Sprintf(
			"pool %s: restarts cost %.0f%% of its capacity at a load of %.0f%%, so time slices now last at least %s",
			e.Pool, 100*e.LostShare, 100*e.Load, unit.FormatDuration(e.MinSlice))
	case event.NodesWanted:
		return fmt.Sprintf("%d of template %s: %s", e.Nodes, e.Template, e.Reason)
	case event.PreemptionResumed:
		return fmt.Sprintf("pool %s: restarts now cost %.0f%% of its capacity", e.Pool, 100*e.LostShare)
	}
	return ""
}

func ofToken(e event.Event, zone *time.Location) string {
	switch e := e.(type) {
	case event.TokenGranted:
		return fmt.Sprintf("token %s: to %s, as %s, by %s; expires %s",
			event.TokenID(e.Hash), e.Subject, Word(ebbv1.Role(e.Role)), cmp.Or(e.Actor, "ebb up"),
			cmp.Or(clockIn(zone, codec.EncodeTime(e.ExpiresAt)), "never"))
	case event.TokenRevoked:
		return fmt.Sprintf("token %s: of %s, by %s", event.TokenID(e.Hash), e.Subject, e.Actor)
	}
	return ""
}

func asDebug(debug bool) string {
	if debug {
		return ", as a debug job"
	}
	return ""
}

func rise(r forecast.Rise) string {
	return fmt.Sprintf("%s in %s", r.At(0.9), unit.FormatDuration(r.Horizon))
}

func allowance(a quota.Allowance) string {
	if len(a.Steps) == 0 {
		return fmt.Sprintf("limit %s for %s", a.Limit, unit.FormatDuration(a.Guarantee))
	}
	return fmt.Sprintf("headroom %s for %s", a.Steps[0].Headroom, unit.FormatDuration(a.Guarantee))
}

func nodesOf(slots []work.Slot) string {
	return shorten(strings.Join(slices.Compact(codec.Each(slots, func(s work.Slot) string { return string(s.Node) })),
		","), 60)
}
