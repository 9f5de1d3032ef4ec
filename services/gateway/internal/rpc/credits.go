package rpc

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/apierror"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
)

// CreditInvoice implements ebb.v1.EbbService.
func (s *invoices) CreditInvoice(
	ctx context.Context, r *ebbv1.CreditInvoiceRequest,
) (*ebbv1.CreditInvoiceResponse, error) {
	order := &busv1.CreditOrder{
		AmountMicros: r.GetAmountMicros(), Reason: r.GetReason(), RequestId: r.GetRequestId(), ChargeId: r.GetChargeId(),
	}
	var key invoice.Key
	if r.GetChargeId() == "" {
		listing, err := s.findInvoice(ctx, r)
		if err != nil {
			return nil, err
		}
		key = listing.Key
	} else {
		charge, err := s.findCharge(ctx, r)
		if err != nil {
			return nil, err
		}
		key = invoice.Key{Organization: charge.Organization, Month: charge.InvoiceMonth, Currency: charge.Currency}
		order.ChargeMicros = int64(charge.Amount)
		if strings.TrimSpace(r.GetReason()) != "" { // billing refuses a credit without a reason
			order.Reason = "charge " + r.GetChargeId() + ": " + r.GetReason()
		}
	}
	order.OrganizationId, order.Month, order.Currency = uint32(key.Organization), key.Month.String(), key.Currency
	reply, err := s.commands.To(ctx, bus.Billing, &busv1.Command{Kind: &busv1.Command_Credit{Credit: order}})
	return reply.GetCredited(), err
}

// findCharge returns one that is on an invoice, and has not been reversed.
func (s *invoices) findCharge(ctx context.Context, r *ebbv1.CreditInvoiceRequest) (event.ChargePosted, error) {
	id, ok := rating.ParsePostingID(r.GetChargeId())
	switch {
	case !ok:
		return event.ChargePosted{}, apierror.Invalid("charge_id is %.40q, expected an id such as 17.1.1", r.GetChargeId())
	case r.GetNumber() != 0 || r.GetOrganization()+r.GetMonth()+r.GetCurrency() != "":
		return event.ChargePosted{}, apierror.Invalid("expected either a charge or an invoice, not both")
	}
	if err := syncView(ctx, s.view); err != nil {
		return event.ChargePosted{}, err
	}
	position, _ := s.view.Position()
	charges, err := s.ledger.ChargesOf(ctx, position, id.Attempt)
	if err != nil {
		return event.ChargePosted{}, apierror.Unavailable(err)
	}
	i := slices.IndexFunc(charges, func(c event.ChargePosted) bool { return c.ID == id })
	switch {
	case i < 0:
		return event.ChargePosted{}, status.Errorf(codes.NotFound,
			"there is no charge %s; ebb audit story %d lists those of the job", id, id.Attempt.Job)
	case charges[i].InvoiceMonth == 0 || charges[i].Amount <= 0 ||
		slices.ContainsFunc(charges, func(c event.ChargePosted) bool { return c.Reverses == id.Number }):
		return event.ChargePosted{}, status.Errorf(codes.FailedPrecondition,
			"charge %s was free, waived, reversed or at a sample price, so there is nothing to credit", id)
	}
	return charges[i], nil
}
