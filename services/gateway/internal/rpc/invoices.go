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
	"github.com/ebb-scheduler/ebb/services/gateway/internal/apierror"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/command"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery/warehouse"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
)

// InvoiceLedger has closed invoices, and all charges.
type InvoiceLedger interface {
	Invoices(ctx context.Context, asOf uint64, numbers []invoice.Number) ([]invoice.Invoice, error)
	Invoice(ctx context.Context, asOf uint64, number invoice.Number) (invoice.Invoice, error)
	Charges(ctx context.Context, asOf uint64, q warehouse.ChargeQuery) ([]rating.Posting, error)
	ChargesOf(ctx context.Context, asOf uint64, attempt work.AttemptID) ([]event.ChargePosted, error)
}

// invoices serves invoices and the charges behind them.
type invoices struct {
	view     *view.Billing
	access   *view.Access
	config   *view.Config
	commands *command.Sender
	ledger   InvoiceLedger
}

// ListInvoices implements ebb.v1.EbbService. A page token is the place to go on from.
func (s *invoices) ListInvoices(
	ctx context.Context, r *ebbv1.ListInvoicesRequest,
) (*ebbv1.ListInvoicesResponse, error) {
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
	position, _ := s.view.Position()
	closed, err := s.ledger.Invoices(ctx, position, numbers)
	if err != nil {
		return nil, apierror.Unavailable(err)
	}
	response.Invoices = codec.Each(append(closed, drafts...), codec.EncodeInvoice)
	return response, nil
}

// standing returns the whole of a draft, or only the number of an invoice that is closed by now.
func (s *invoices) standing(l view.Listing) invoice.Invoice {
	if l.Number != 0 {
		return invoice.Invoice{Number: l.Number}
	}
	return s.view.Draft(l.Key)
}

// GetInvoice implements ebb.v1.EbbService.
func (s *invoices) GetInvoice(ctx context.Context, r *ebbv1.GetInvoiceRequest) (*ebbv1.Invoice, error) {
	listing, err := s.findInvoice(ctx, r)
	if err != nil {
		return nil, err
	}
	found := s.standing(listing)
	if found.Number != 0 {
		position, _ := s.view.Position()
		if found, err = s.ledger.Invoice(ctx, position, found.Number); err != nil {
			return nil, apierror.Unavailable(err)
		}
	}
	encoded := codec.EncodeInvoice(found)
	if r.GetWithCorrections() {
		encoded.Corrections = codec.Each(s.view.Corrections(found.Number), codec.EncodeCredit)
	}
	return encoded, nil
}

// CloseInvoices implements ebb.v1.EbbService.
func (s *invoices) CloseInvoices(
	ctx context.Context, r *ebbv1.CloseInvoicesRequest,
) (*ebbv1.CloseInvoicesResponse, error) {
	if err := s.checkOrganization(ctx, r.GetOrganization()); err != nil {
		return nil, err
	}
	all := &ebbv1.CloseInvoicesResponse{SamplePrices: s.samplePrices()}
	for more := true; more; {
		reply, err := s.commands.To(ctx, bus.Billing,
			&busv1.Command{Kind: &busv1.Command_CloseInvoices{CloseInvoices: r}})
		if err != nil && len(all.GetInvoices()) > 0 {
			return nil, status.Errorf(status.Code(err), "%d invoices were closed, but not the rest: %s",
				len(all.GetInvoices()), codec.ErrorText(err))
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

func (s *invoices) samplePrices() bool {
	inForce, _ := s.config.Config()
	return inForce.Prices.Sample
}

// checkOrganization passes the empty name, and one whose invoices the caller may read. It leaves
// the view up to date.
func (s *invoices) checkOrganization(ctx context.Context, name string) error {
	if err := syncView(ctx, s.view); err != nil || name == "" {
		return err
	}
	switch named := s.view.OrganizationsNamed(name); {
	case len(named) == 0:
		return status.Errorf(codes.NotFound,
			"there is no organization %.140q; an organization is a budget at the top level", name)
	case !slices.ContainsFunc(named, func(id work.BudgetID) bool {
		return s.access.ReadsInvoicesOf(authz.CallerOf(ctx), id)
	}):
		return status.Errorf(codes.PermissionDenied,
			"%s may not read the invoices of %s, which are for its managers: %s",
			authz.CallerOf(ctx).Name, name, authz.WhyNotManager(s.access, authz.CallerOf(ctx), named[0]))
	}
	return nil
}

func (s *invoices) listInvoices(ctx context.Context, organization, monthText string) ([]view.Listing, error) {
	month, err := parseMonth(monthText)
	if err != nil {
		return nil, err
	}
	if err := s.checkOrganization(ctx, organization); err != nil {
		return nil, err
	}
	return s.view.Invoices(authz.CallerOf(ctx), organization, month), nil
}

// An invoiceName is a request that names one invoice.
type invoiceName interface {
	GetNumber() uint32
	GetOrganization() string
	GetMonth() string
	GetCurrency() string
}

// findInvoice returns one that exists, and that the caller may read.
func (s *invoices) findInvoice(ctx context.Context, r invoiceName) (view.Listing, error) {
	switch {
	case r.GetNumber() == 0 && r.GetOrganization() != "":
		return s.latestInvoice(ctx, r)
	case r.GetNumber() == 0 || r.GetOrganization()+r.GetMonth()+r.GetCurrency() != "":
		return view.Listing{}, apierror.Invalid(
			"expected an invoice's number alone, or an organization and perhaps a month")
	}
	if err := syncView(ctx, s.view); err != nil {
		return view.Listing{}, err
	}
	switch closed, ok := s.view.ClosedInvoice(invoice.Number(r.GetNumber())); {
	case !ok:
		return view.Listing{}, status.Errorf(codes.NotFound, "there is no invoice %d", r.GetNumber())
	case !s.access.ReadsInvoicesOf(authz.CallerOf(ctx), closed.Organization):
		return view.Listing{}, status.Errorf(codes.PermissionDenied,
			"%s may not read invoice %d; it is for its organization's managers: %s",
			authz.CallerOf(ctx).Name, r.GetNumber(),
			authz.WhyNotManager(s.access, authz.CallerOf(ctx), closed.Organization))
	default:
		return closed, nil
	}
}

func (s *invoices) latestInvoice(ctx context.Context, r invoiceName) (view.Listing, error) {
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
			return view.Listing{}, apierror.Invalid("%s has invoices for %s in both %s and %s; name a currency",
				r.GetOrganization(), latest.Month, other.Currency, latest.Currency)
		}
	}
	return latest, nil
}
