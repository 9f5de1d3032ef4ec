package rpc

import (
	"slices"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/forecast"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// disclose returns as much of an owner's event as a caller may see, or nil. A new kind that is of
// no job is for admins and auditors alone until it is listed here.
func disclose(v *view.Access, c authz.Caller, owner authz.Owner, e event.Event, whole *ebbv1.Event) *ebbv1.Event {
	if c.SeesAll() {
		return whole
	}
	if event.JobOf(e) != 0 && v.Sees(c, owner) {
		return withoutVictimsCosts(e, whole)
	}
	switch e := e.(type) {
	case event.NodeJoined, event.NodeTraitsChanged, event.NodeWithdrawn, event.NodeLost, event.NodeReturned,
		event.NodeResized, event.NodeRemoved, event.LeasesExtended, event.LeasesShortened, event.LogRepaired,
		event.NodeDrainOrdered, event.NodeDrainBegan, event.NodeResumed, event.PreemptionBackedOff,
		event.PreemptionResumed, event.HookFailed, event.NodesWanted,
		event.GPUFaulted, event.GPURecovered, event.GPUWithheld, event.GPUReleased,
		event.QuotaPublished, event.CostModelPublished,
		event.ReservationMoved, event.ReservationBegan, event.ReservationEnded:
		return whole
	case event.ReservationCreated:
		if !v.InOrganization(c, e.Budget) {
			e.Reason = ""
		}
		return codec.EncodeEvent(e)
	case event.InvoiceClosed, event.CreditIssued:
		if v.ReadsInvoicesOf(c, owner.Budget) {
			return whole
		}
	case event.ChargePosted:
		if v.ReadsInvoicesOf(c, e.Organization) { // which it is invoiced to, wherever its budget has moved since
			return whole
		}
	case event.SpendingNearedLimit:
		if c.SeesAllUsage() || v.Sees(c, authz.Owner{Budget: e.Budget}) {
			return whole
		}
	case event.ConfigApplied:
		// Who is or was in which team, and why that changed, is not for everyone.
		if e.Actor == c.Name {
			return whole
		}
		return &ebbv1.Event{
			Kind: &ebbv1.Event_ConfigApplied{ConfigApplied: &ebbv1.ConfigApplied{Revision: e.Revision, Actor: e.Actor}},
		}
	case event.DemandSampled:
		e.Organizations = slices.DeleteFunc(slices.Clone(e.Organizations), func(o event.OrganizationDemand) bool {
			return !v.InOrganization(c, o.Organization)
		})
		return codec.EncodeEvent(e)
	case event.ForecastPublished:
		e.Organizations = slices.DeleteFunc(slices.Clone(e.Organizations), func(o forecast.OfOrganization) bool {
			return !v.InOrganization(c, o.Organization)
		})
		return codec.EncodeEvent(e)
	}
	return nil
}

// withoutVictimsCosts hides what a hold's victims cost together, which would reveal the size of other teams' jobs.
// Each victim's own team still finds its cost in the event of its eviction.
func withoutVictimsCosts(e event.Event, whole *ebbv1.Event) *ebbv1.Event {
	hold, isHold := e.(event.HoldPlaced)
	if !isHold {
		return whole
	}
	hold.Cost, hold.NextBest = 0, event.NoAlternative
	return codec.EncodeEvent(hold)
}

// concealOthers leaves only the ids of the jobs in an explanation that a caller may not see.
func concealOthers(v *view.Jobs, c authz.Caller, e *ebbv1.Explanation) {
	hidden := func(job *ebbv1.JobSummary) bool {
		name, ok := work.ParseJobName(job.GetJobId())
		return !ok || !v.Shows(c, name.ID)
	}
	place := e.GetPlace()
	for i, job := range place.GetAhead() {
		if hidden(job) {
			place.Ahead[i], place.GpusAhead = &ebbv1.JobSummary{JobId: job.GetJobId()}, nil
		}
	}
	if unlisted := int(place.GetPosition()) - 1 - len(place.GetAhead()); unlisted > 0 && !c.SeesAll() {
		place.GpusAhead = nil // the jobs that are not listed could be anyone's
	}
	for i, blocker := range e.GetBlockers() {
		if hidden(blocker.GetJob()) {
			e.Blockers[i] = &ebbv1.Blocker{Job: &ebbv1.JobSummary{JobId: blocker.GetJob().GetJobId()}}
		}
	}
	for i, victim := range e.GetVictims() {
		if hidden(victim.GetJob()) {
			e.Victims[i] = &ebbv1.Victim{Job: &ebbv1.JobSummary{JobId: victim.GetJob().GetJobId()}}
		}
	}
}
