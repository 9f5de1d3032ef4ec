package rpc

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
)

// ListInvoices implements ebb.v1.EbbService. A page token is the place to go on from.
func (s *Server) ListInvoices(ctx context.Context, r *ebbv1.ListInvoicesRequest) (*ebbv1.ListInvoicesResponse, error) {
	size, from, err := page(r.GetPageSize(), r.GetPageToken())
	if err != nil {
		return nil, err
	}
	listed, err := s.listInvoices(ctx, r.GetOrganization(), r.GetMonth())
	if err != nil {
		return nil, err
	}
	response := &ebbv1.ListInvoicesResponse{SamplePrices: s.samplePrices()}
	listed = slices.DeleteFunc(listed, func(l view.Listing) bool { return l.Place < int(from) })
	if len(listed) > size {
		listed, response.NextPageToken = listed[:size], strconv.Itoa(listed[size].Place)
	}
	var numbers []invoice.Number
	var drafts []invoice.Invoice
	for _, l := range listed {
		if i := s.standing(l); i.Number != 0 {
			numbers = append(numbers, i.Number)
		} else {
			i.Lines, i.Credits = nil, nil
			drafts = append(drafts, i)
		}
	}
	position, _ := s.View.Position()
	closed, err := s.Ledger.Invoices(ctx, position, numbers)
	if err != nil {
		return nil, unavailable(err)
	}
	response.Invoices = codec.Each(append(closed, drafts...), codec.EncodeInvoice)
	return response, nil
}

// standing returns the whole of a draft, or only the number of an invoice that is closed by now.
func (s *Server) standing(l view.Listing) invoice.Invoice {
	if l.Number != 0 {
		return invoice.Invoice{Number: l.Number}
	}
	return s.View.Draft(l.Key)
}

// GetInvoice implements ebb.v1.EbbService.
func (s *Server) GetInvoice(ctx context.Context, r *ebbv1.GetInvoiceRequest) (*ebbv1.Invoice, error) {
	listing, err := s.findInvoice(ctx, r)
	if err != nil {
		return nil, err
	}
	found := s.standing(listing)
	if found.Number != 0 {
		position, _ := s.View.Position()
		if found, err = s.Ledger.Invoice(ctx, position, found.Number); err != nil {
			return nil, unavailable(err)
		}
	}
	return codec.EncodeInvoice(found), nil
}

// CloseInvoices implements ebb.v1.EbbService.
func (s *Server) CloseInvoices(ctx context.Context, r *ebbv1.CloseInvoicesRequest) (*ebbv1.CloseInvoicesResponse, error) {
	if err := s.checkOrganization(ctx, r.GetOrganization()); err != nil {
		return nil, err
	}
	all := &ebbv1.CloseInvoicesResponse{SamplePrices: s.samplePrices()}
	for more := true; more; {
		reply, err := s.commandTo(ctx, bus.Billing, &busv1.Command{Kind: &busv1.Command_CloseInvoices{CloseInvoices: r}})
		if err != nil && len(all.GetInvoices()) > 0 {
			return nil, status.Errorf(status.Code(err), "%d invoices were closed, but not the rest: %s", len(all.GetInvoices()), bus.Message(err))
		} else if err != nil {
			return nil, err
		}
		closed := reply.GetClosing().GetClosed()
		all.Invoices = append(all.Invoices, closed.GetInvoices()...)
		all.UnsettledAttempts = closed.GetUnsettledAttempts()
		more = reply.GetClosing().GetMore()
	}
	return all, nil
}

// CreditInvoice implements ebb.v1.EbbService.
func (s *Server) CreditInvoice(ctx context.Context, r *ebbv1.CreditInvoiceRequest) (*ebbv1.CreditInvoiceResponse, error) {
	reply, err := s.commandTo(ctx, bus.Billing, &busv1.Command{Kind: &busv1.Command_CreditInvoice{CreditInvoice: r}})
	return reply.GetCredited(), err
}

func (s *Server) samplePrices() bool {
	inForce, _ := s.View.Config()
	return inForce.Prices.Sample
}

// checkOrganization passes the empty name, and one whose invoices the caller may read. It leaves
// the view up to date.
func (s *Server) checkOrganization(ctx context.Context, name string) error {
	if err := s.sync(ctx); err != nil || name == "" {
		return err
	}
	switch named := s.View.OrganizationsNamed(name); {
	case len(named) == 0:
		return status.Errorf(codes.NotFound, "there is no organization %.140q; an organization is a budget at the top level", name)
	case !slices.ContainsFunc(named, func(id work.BudgetID) bool { return s.View.ReadsInvoicesOf(caller(ctx), id) }):
		return status.Errorf(codes.PermissionDenied, "%s may not read the invoices of %s, which are for its managers: %s",
			caller(ctx).Name, name, s.whyNotManager(caller(ctx), named[0]))
	}
	return nil
}

func (s *Server) listInvoices(ctx context.Context, organization, monthText string) ([]view.Listing, error) {
	month, err := parseMonth(monthText)
	if err != nil {
		return nil, err
	}
	if err := s.checkOrganization(ctx, organization); err != nil {
		return nil, err
	}
	return s.View.Invoices(caller(ctx), organization, month), nil
}

// An invoiceName is a request that names one invoice.
type invoiceName interface {
	GetNumber() uint32
	GetOrganization() string
	GetMonth() string
	GetCurrency() string
}

// findInvoice returns one that exists, and that the caller may read.
func (s *Server) findInvoice(ctx context.Context, r invoiceName) (view.Listing, error) {
	switch {
	case r.GetNumber() == 0 && r.GetOrganization() != "":
		return s.latestInvoice(ctx, r)
	case r.GetNumber() == 0 || r.GetOrganization()+r.GetMonth()+r.GetCurrency() != "":
		return view.Listing{}, invalid("expected an invoice's number alone, or an organization and perhaps a month")
	}
	if err := s.sync(ctx); err != nil {
		return view.Listing{}, err
	}
	switch closed, ok := s.View.ClosedInvoice(invoice.Number(r.GetNumber())); {
	case !ok:
		return view.Listing{}, status.Errorf(codes.NotFound, "there is no invoice %d", r.GetNumber())
	case !s.View.ReadsInvoicesOf(caller(ctx), closed.Organization):
		return view.Listing{}, status.Errorf(codes.PermissionDenied,
			"%s may not read invoice %d; it is for its organization's managers: %s",
			caller(ctx).Name, r.GetNumber(), s.whyNotManager(caller(ctx), closed.Organization))
	default:
		return closed, nil
	}
}

func (s *Server) latestInvoice(ctx context.Context, r invoiceName) (view.Listing, error) {
	listed, err := s.listInvoices(ctx, r.GetOrganization(), r.GetMonth())
	if err != nil {
		return view.Listing{}, err
	}
	listed = slices.DeleteFunc(listed, func(l view.Listing) bool {
		return r.GetCurrency() != "" && !strings.EqualFold(l.Currency, r.GetCurrency())
	})
	if len(listed) == 0 {
		missing := r.GetOrganization() + " has no invoice for " + cmp.Or(r.GetMonth(), "any month")
		if r.GetCurrency() != "" {
			missing += " in that currency"
		} else if s.samplePrices() {
			missing += "; nothing is invoiced at the sample prices"
		}
		return view.Listing{}, status.Error(codes.NotFound, missing)
	}
	latest := slices.MaxFunc(listed, func(a, b view.Listing) int { return a.Compare(b.Key) })
	for _, other := range listed {
		if other.Month == latest.Month && other.Currency != latest.Currency {
			return view.Listing{}, invalid("%s has invoices for %s in both %s and %s; name a currency", r.GetOrganization(), latest.Month, other.Currency, latest.Currency)
		}
	}
	return latest, nil
}
