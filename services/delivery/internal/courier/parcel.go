package courier

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A parcel is a delivery with its event.
type parcel struct {
	event.Delivery
	topic       event.Topic // 0 for an event that is never delivered
	event       event.Event
	committedAt time.Time
	budget      work.BudgetID // 0 if the event names none
	unsendable  error         // why Stripe must not be sent it
}

func wrap(entry events.Entry, index int, e event.Event) *parcel {
	p := &parcel{event: e, committedAt: entry.Time(), Delivery: event.Delivery{
		Place:  event.Place{Position: uint64(entry.Position), Index: uint32(index)},
		Digest: binary.BigEndian.Uint64(entry.Hash), State: event.DeliveryPending,
	}}
	label := func(topic event.Topic, kind string, subject fmt.Stringer) {
		p.topic, p.Type, p.Subject = topic, kind, subject.String()
	}
	switch e := e.(type) {
	case event.ChargePosted:
		p.budget = e.Budget
		if e.Billable() {
			label(event.TopicCharges, "charge.posted", e.ID)
		}
	case event.InvoiceClosed:
		p.topic, p.Type, p.Subject = event.TopicInvoices, "invoice.closed", fmt.Sprintf("%d", e.Invoice.Number)
	case event.CreditIssued:
		p.topic, p.Type, p.Subject = event.TopicInvoices, "invoice.credited", fmt.Sprintf("%d", e.Credit.Corrects)
	case event.NotificationRaised:
		p.topic, p.Type, p.Subject = event.TopicNotifications, "notification", e.User
	case event.JobSubmitted:
		p.budget = e.Spec.Budget
		label(event.TopicJobs, "job.submitted", e.Job)
	case event.JobEnded:
		label(event.TopicJobs, "job.ended", e.Job)
	case event.JobReopened:
		label(event.TopicJobs, "job.reopened", e.Job)
	case event.AttemptStarted:
		p.budget = e.Terms.Budget
		label(event.TopicJobs, "attempt.started", e.Attempt)
	case event.IdlenessChanged:
		label(event.TopicJobs, "attempt.idleness_changed", e.Attempt)
	case event.AttemptEvicted:
		e.Cost = 0 // placement's estimate, which may rest on the sample prices
		p.event = e
		label(event.TopicJobs, "attempt.evicted", e.Attempt)
	case event.AttemptEnded:
		p.budget = e.Budget
		label(event.TopicJobs, "attempt.ended", e.Attempt)
	}
	return p
}

func (p *parcel) wantedBy(d event.DestinationSet) bool {
	if charge, ok := p.event.(event.ChargePosted); ok && d.Kind == event.ToStripe && charge.Amount == 0 {
		return false
	}
	return slices.ContainsFunc(d.Subscriptions, func(s event.Subscription) bool {
		return s.Topic == p.topic && p.Position > s.After
	})
}

// claimed returns the record that must stand while the parcel may be on its way.
func (p *parcel) claimed(at time.Time) event.Delivery {
	d := p.Delivery
	if d.State == event.DeliveryPending {
		d.DoubtSince = cmp.Or(d.DoubtSince, at)
	}
	return d
}

// body returns the parcel as a webhook's payload.
func (p *parcel) body(budgetPath string) ([]byte, error) {
	encoded := codec.EncodeEvent(p.event).ProtoReflect()
	inner := encoded.Get(encoded.WhichOneof(encoded.Descriptor().Oneofs().Get(0))).Message().Interface()
	data, err := codec.JSON.Marshal(inner)
	if err != nil {
		return nil, err
	}
	return json.Marshal(struct {
		Type      string          `json:"type"`
		Timestamp time.Time       `json:"timestamp"`
		Subject   string          `json:"subject"`
		Budget    string          `json:"budget,omitempty"`
		Data      json.RawMessage `json:"data"`
	}{p.Type, p.committedAt, p.Subject, budgetPath, data})
}
