package show

import (
	"fmt"
	"strings"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
)

// Exposure says until when a running job is protected, and from whom.
func Exposure(job *ebbv1.Job, now time.Time) Facts {
	e := job.GetExposure()
	if e == nil {
		return nil
	}
	protected, heading := "until "+when(e.GetProtectionEndTime(), now), "Then yields to"
	switch {
	case e.GetProtectionEndTime() == nil:
		protected, heading = "until it ends", "Yields to"
	case job.GetClass() == ebbv1.Class_CLASS_UNALLOCATED:
		protected, heading = "never", "Yields to"
	case !now.Before(e.GetProtectionEndTime().AsTime()):
		protected, heading = "no longer, since "+clockIn(now.Location(), e.GetProtectionEndTime()), "Yields to"
	case len(exceptions(e)) > 0:
		protected += ", except from " + strings.Join(exceptions(e), ", and from ")
	}
	rows := [][]string{{"Protected", protected}}
	for _, threat := range threats(e, now) {
		rows, heading = append(rows, []string{heading, threat}), ""
	}
	return rows
}

const strandedGPUs = "owner jobs that need its CPUs or memory to use the node's GPUs"

// exceptions returns what does not wait for the protection to end.
func exceptions(e *ebbv1.Exposure) (all []string) {
	if len(e.GetClassesWhileProtected()) > 0 {
		all = append(all, jobsOf(e.GetClassesWhileProtected())+" that have no other room")
	}
	if e.GetStrandedGpus() {
		all = append(all, strandedGPUs)
	}
	if e.GetDrainNode() != "" && e.GetDrainNoticeTime().AsTime().Before(e.GetProtectionEndTime().AsTime()) {
		all = append(all, "the deadline of a drain")
	}
	return all
}

func threats(e *ebbv1.Exposure, now time.Time) (all []string) {
	if len(e.GetClassesAfterProtection()) > 0 {
		all = append(all, jobsOf(e.GetClassesAfterProtection()))
	}
	if e.GetStrandedGpus() {
		all = append(all, strandedGPUs)
	}
	if e.GetReservation() != "" {
		all = append(all,
			fmt.Sprintf("reservation %s, with notice at %s", e.GetReservation(), when(e.GetReservationNoticeTime(), now)))
	}
	if e.GetSpendingLimit() {
		all = append(all, "its budget's spending limit, once that is used up")
	}
	if e.GetDebugJobs() {
		all = append(all, "debug jobs")
	}
	if e.GetRivalsTime() != nil {
		all = append(all, rivals(e, now))
	}
	for _, id := range e.GetReservingJobIds() {
		all = append(all, fmt.Sprintf("job %s, whose start is planned on its node", id))
	}
	if e.GetDrainNode() != "" {
		all = append(all,
			fmt.Sprintf("the drain of node %s, with notice at %s", e.GetDrainNode(), when(e.GetDrainNoticeTime(), now)))
	}
	return all
}

func jobsOf(classes []ebbv1.Class) string {
	return strings.Join(codec.Each(classes, func(class ebbv1.Class) string { return Word(class) }), ", ") + " jobs"
}

func rivals(e *ebbv1.Exposure, now time.Time) string {
	text := "budgeted jobs with a higher standing"
	if e.GetRivalsTime().AsTime().After(e.GetProtectionEndTime().AsTime()) {
		text += ", from " + when(e.GetRivalsTime(), now)
	}
	if len(e.GetRivals()) == 0 {
		return text + ": currently none"
	}
	text += ": currently the jobs of " + strings.Join(codec.Each(e.GetRivals(), rival), ", ")
	if e.GetOmittedRivals() > 0 {
		text += fmt.Sprintf(" and %d more", e.GetOmittedRivals())
	}
	return text
}

func rival(r *ebbv1.Rival) string {
	name := r.GetBudget()
	if r.GetUser() != "" {
		name = r.GetUser() + " in " + name
	}
	if r.GetWaiting() {
		name += " (waiting)"
	}
	return name
}
