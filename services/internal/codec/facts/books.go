package facts

import (
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/codec/snapshotv1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/books"
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// EncodeBooks returns the protobuf form of a snapshot of the books.
func EncodeBooks(s books.Snapshot) *snapshotv1.Books {
	return &snapshotv1.Books{
		TimeZone: s.TimeZone,
		Issuer:   s.Issuer,
		Budgets: codec.Each(s.Budgets, func(b books.Budget) *snapshotv1.BilledBudget {
			return &snapshotv1.BilledBudget{Id: uint32(b.ID), Path: b.Path, OrganizationId: uint32(b.Organization)}
		}),
		Drafts: codec.Each(s.Drafts, codec.EncodeInvoice),
		Closed: codec.Each(s.Closed, encodeClosedInvoice),

		DraftCredits: codec.Each(s.DraftCredits, codec.EncodeCreditIssued),
	}
}

// DecodeBooks returns the plain form of a snapshot of the books.
func DecodeBooks(s *snapshotv1.Books) books.Snapshot {
	return books.Snapshot{
		TimeZone: s.GetTimeZone(),
		Issuer:   s.GetIssuer(),
		Budgets: codec.Each(s.GetBudgets(), func(b *snapshotv1.BilledBudget) books.Budget {
			return books.Budget{
				ID: work.BudgetID(b.GetId()), Path: b.GetPath(), Organization: work.BudgetID(b.GetOrganizationId()),
			}
		}),
		Drafts: codec.Each(s.GetDrafts(), codec.DecodeInvoice),
		Closed: codec.Each(s.GetClosed(), decodeClosedInvoice),

		DraftCredits: codec.Each(s.GetDraftCredits(), codec.DecodeCreditIssued),
	}
}

func encodeClosedInvoice(c *books.Closed) *snapshotv1.ClosedInvoice {
	if c == nil {
		return &snapshotv1.ClosedInvoice{}
	}
	return &snapshotv1.ClosedInvoice{
		OrganizationId: uint32(c.Organization), Month: c.Month.String(), Currency: c.Currency,
		ChargedMicros: int64(c.Charged), Credits: codec.Each(c.Credits, codec.EncodeCreditIssued),
	}
}

func decodeClosedInvoice(c *snapshotv1.ClosedInvoice) *books.Closed {
	if c.GetMonth() == "" {
		return nil
	}
	return &books.Closed{
		Key: invoice.Key{
			Organization: work.BudgetID(c.GetOrganizationId()), Month: codec.DecodeMonth(c.GetMonth()),
			Currency: c.GetCurrency(),
		},
		Charged: money.Micros(c.GetChargedMicros()),
		Credits: codec.Each(c.GetCredits(), codec.DecodeCreditIssued),
	}
}
