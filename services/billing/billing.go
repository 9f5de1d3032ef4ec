// Package billing is the service that writes charges and invoices.
package billing

import (
	"context"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/billing/core"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
)

// Service fits the core to the shell.
type Service struct {
	*core.Core
	trusted *time.Time
}

// New returns the service as of an empty log.
func New() Service { return Service{core.New(), new(time.Time)} }

// SetTrustedTime keeps a wrong clock from ending a month.
func (s Service) SetTrustedTime(now time.Time) { *s.trusted = now }

// Wake posts the charges that are due, and hands over all that has been decided.
func (s Service) Wake(_ context.Context, now time.Time, _ uint64) ([]event.Event, error) {
	s.Charge(now)
	return s.Take(), nil
}

// Handle decides one command.
func (s Service) Handle(now time.Time, command *busv1.Command) *busv1.Reply {
	switch kind := command.GetKind().(type) {
	case *busv1.Command_CloseInvoices:
		return s.close(now, command.GetActor(), kind.CloseInvoices)
	case *busv1.Command_Credit:
		return s.credit(now, command.GetActor(), kind.Credit)
	}
	return bus.Refuse(refusal.Invalid.Errorf("billing does not know this command"))
}

func (s Service) close(now time.Time, actor string, r *ebbv1.CloseInvoicesRequest) *busv1.Reply {
	month, err := rating.ParseMonth(r.GetMonth())
	if err != nil && r.GetMonth() != "" {
		return bus.Refuse(refusal.Invalid.Errorf("month is %.40q, %v", r.GetMonth(), err))
	}
	closing, err := s.Close(now, core.CloseOrder{
		Month: month, Organization: r.GetOrganization(), Actor: actor, Before: *s.trusted,
	})
	if err != nil {
		return bus.Refuse(err)
	}
	closed := &ebbv1.CloseInvoicesResponse{UnsettledAttempts: uint32(closing.Unsettled)}
	for _, i := range closing.Invoices {
		i.Lines = nil
		closed.Invoices = append(closed.Invoices, codec.EncodeInvoice(i))
	}
	return &busv1.Reply{Kind: &busv1.Reply_Closing{Closing: &busv1.Closing{Closed: closed, More: closing.More}}}
}

func (s Service) credit(now time.Time, actor string, r *busv1.CreditOrder) *busv1.Reply {
	charge, _ := rating.ParsePostingID(r.GetChargeId()) // most credits have none
	issued, err := s.Credit(now, core.CreditOrder{
		Invoice: invoice.Key{
			Organization: work.BudgetID(r.GetOrganizationId()), Month: codec.DecodeMonth(r.GetMonth()),
			Currency: r.GetCurrency(),
		},
		Amount: money.Micros(r.GetAmountMicros()), Reason: r.GetReason(), Actor: actor, RequestID: r.GetRequestId(),
		Charge: charge, ChargeAmount: money.Micros(r.GetChargeMicros()),
	})
	if err != nil {
		return bus.Refuse(err)
	}
	return &busv1.Reply{Kind: &busv1.Reply_Credited{Credited: &ebbv1.CreditInvoiceResponse{
		Credit: codec.EncodeCredit(issued.Credit), Organization: s.Addressee(issued.Draft),
		Month: issued.Draft.Month.String(), Currency: issued.Draft.Currency,
	}}}
}
