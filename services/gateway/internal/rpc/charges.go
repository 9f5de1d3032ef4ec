package rpc

import (
	"context"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/apierror"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery/warehouse"
)

// ListCharges implements ebb.v1.EbbService. A page token is the id to go on from.
func (s *invoices) ListCharges(ctx context.Context, r *ebbv1.ListChargesRequest) (*ebbv1.ListChargesResponse, error) {
	size, _, err := page(r.GetPageSize(), "")
	if err != nil {
		return nil, err
	}
	from, err := chargeToken(r.GetPageToken())
	if err != nil {
		return nil, err
	}
	listing, err := s.findInvoice(ctx, r)
	if err != nil {
		return nil, err
	}
	position, _ := s.view.Position()
	charges, err := s.ledger.Charges(ctx, position, warehouse.ChargeQuery{
		Invoice: listing.Key, WaivedOnly: r.GetWaived(), From: from, Most: size + 1,
	})
	if err != nil {
		return nil, apierror.Unavailable(err)
	}
	response := &ebbv1.ListChargesResponse{}
	if len(charges) > size {
		charges, response.NextPageToken = charges[:size], charges[size].ID.String()
	}
	response.Charges = codec.Each(charges, s.charge)
	return response, nil
}

func chargeToken(token string) (rating.PostingID, error) {
	id, ok := rating.ParsePostingID(token)
	if token != "" && !ok {
		return id, apierror.Invalid("page_token is %.40q, expected the next_page_token of an earlier page", token)
	}
	return id, nil
}

func (s *invoices) charge(p rating.Posting) *ebbv1.Charge {
	charge := &ebbv1.Charge{
		Id:               p.ID.String(),
		Month:            p.Month.String(),
		Budget:           s.config.BudgetPath(p.Budget),
		User:             p.User,
		Pool:             string(p.Pool),
		Class:            ebbv1.Class(p.Class),
		Guarantee:        codec.EncodeDuration(p.Guarantee),
		Gpus:             p.GPUs.Float(),
		StartTime:        codec.EncodeTime(p.Start),
		Duration:         codec.EncodeDuration(p.Duration),
		Currency:         p.Currency,
		PerGpuHourMicros: int64(p.PerGPUHour),
		AmountMicros:     int64(p.Amount),
		Waiver:           ebbv1.Waiver(p.Waiver),
		ForgoneMicros:    int64(p.Forgone),
		Outcome:          ebbv1.Outcome(p.Outcome),
		SelfEvicted:      p.SelfEvicted,
	}
	if p.Reverses != 0 {
		charge.Reverses = rating.PostingID{Attempt: p.ID.Attempt, Number: p.Reverses}.String()
	}
	return charge
}
