package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"

	"github.com/spf13/cobra"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/client"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
	"github.com/ebb-scheduler/ebb/services/internal/present/statement"
)

func invoiceCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "invoice",
		Short:   "List, show, close and credit invoices",
		Example: "  ebb invoice\n  ebb invoice --month 2026-01 -o focus",
		Args:    takes(0, 0, "show, charges, close or credit, or nothing to list the invoices"),
	}
	command.AddCommand(showInvoiceCommand(), chargesCommand(), closeInvoicesCommand(), creditInvoiceCommand())
	request := &ebbv1.ListInvoicesRequest{PageSize: math.MaxInt32}
	command.Flags().StringVar(&request.Organization, "organization", "",
		"only the invoices of the organization with this `NAME`")
	command.Flags().Var(value(&request.Month, "MONTH", "", parseMonth), "month",
		"only the invoices for this month, such as 2026-01")

	return onCluster(command, func(ctx context.Context, r *remote, _ []string) error {
		all := &ebbv1.ListInvoicesResponse{}
		for more := true; more; more = request.GetPageToken() != "" {
			page, err := r.ListInvoices(ctx, request)
			if err != nil {
				return err
			}
			all.Invoices, all.SamplePrices, request.PageToken = append(all.Invoices, page.GetInvoices()...),
				page.GetSamplePrices(), page.GetNextPageToken()
		}
		if len(all.GetInvoices()) == 0 {
			fmt.Fprintln(os.Stderr, show.NoInvoices(all.GetSamplePrices()))
		}
		return r.print(all, func(w io.Writer) error { return r.writeInvoices(ctx, w, all.GetInvoices()) })
	}, formatCSV, formatFOCUS, formatHTML)
}

func (r *remote) writeInvoices(ctx context.Context, w io.Writer, listed []*ebbv1.Invoice) (err error) {
	switch r.format {
	case formatText:
		return show.Listing(w, statement.Invoices(listed))
	case formatCSV:
		return statement.InvoicesCSV(listed).WriteCSV(w)
	}
	whole := make([]*ebbv1.Invoice, len(listed))
	for n, i := range listed {
		name := &ebbv1.GetInvoiceRequest{Number: i.GetNumber()}
		if i.GetNumber() == 0 {
			name.Organization, name.Month, name.Currency = i.GetOrganization(), i.GetMonth(), i.GetCurrency()
		}
		if whole[n], err = r.GetInvoice(ctx, name); err != nil {
			return err
		}
	}
	if r.format == formatFOCUS {
		return statement.InvoiceFOCUS(whole...).WriteCSV(w)
	}
	return statement.WritePage(w, codec.Each(whole, statement.Invoice)...)
}

var invoiceNumber = whole[uint32](1, math.MaxUint32)

// namesInvoice has a command take one, and returns how to tell which it was given.
func namesInvoice(command *cobra.Command) func(arg string) *ebbv1.GetInvoiceRequest {
	name := &ebbv1.GetInvoiceRequest{}
	command.Args = takes(1, 1, "an invoice's number, or an organization")
	command.Flags().Var(value(&name.Month, "MONTH", "", parseMonth), "month",
		"the organization's invoice for this month (default its latest)")
	command.Flags().StringVar(&name.Currency, "currency", "",
		"the invoice in the currency with this `CODE`, if the month has several invoices")
	return func(arg string) *ebbv1.GetInvoiceRequest {
		// An organization's name may be a number too; then a flag tells it apart.
		if number, err := invoiceNumber(arg); err == nil && name.GetMonth()+name.GetCurrency() == "" {
			name.Number = number
		} else {
			name.Organization = arg
		}
		return name
	}
}

func showInvoiceCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "show NUMBER | ORGANIZATION",
		Short:   "Show an invoice, or a draft",
		Example: "  ebb invoice show vision\n  ebb invoice show 7 -o html > invoice-7.html",
	}
	named := namesInvoice(command)
	return onCluster(command, func(ctx context.Context, r *remote, args []string) error {
		invoice, err := r.GetInvoice(ctx, named(args[0]))
		if err != nil {
			return err
		}
		return r.print(invoice, func(w io.Writer) error {
			switch r.format {
			case formatCSV:
				return statement.InvoiceCSV(invoice).WriteCSV(w)
			case formatFOCUS:
				return statement.InvoiceFOCUS(invoice).WriteCSV(w)
			case formatHTML:
				return statement.WritePage(w, statement.Invoice(invoice))
			}
			return show.Document(w, statement.Invoice(invoice))
		})
	}, formatCSV, formatFOCUS, formatHTML)
}

func chargesCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "charges NUMBER | ORGANIZATION",
		Short:   "List the charges behind an invoice, or a draft",
		Example: "  ebb invoice charges 7 --waived",
	}
	named, request := namesInvoice(command), &ebbv1.ListChargesRequest{PageSize: math.MaxInt32}
	command.Flags().BoolVar(&request.Waived, "waived", false, "only the charges that were waived")

	return onCluster(command, func(ctx context.Context, r *remote, args []string) error {
		name, all := named(args[0]), &ebbv1.ListChargesResponse{}
		request.Number, request.Organization, request.Month, request.Currency = name.GetNumber(),
			name.GetOrganization(), name.GetMonth(), name.GetCurrency()
		for more := true; more; more = request.GetPageToken() != "" {
			page, err := r.ListCharges(ctx, request)
			if err != nil {
				return err
			}
			all.Charges, request.PageToken = append(all.Charges, page.GetCharges()...), page.GetNextPageToken()
		}
		return r.print(all, func(w io.Writer) error {
			if r.format == formatCSV {
				return statement.ChargesCSV(all.GetCharges()).WriteCSV(w)
			}
			return show.Listing(w, statement.Charges(all.GetCharges()))
		})
	}, formatCSV)
}

func closeInvoicesCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "close [MONTH]",
		Short:   "Close the draft invoices of one month, or of all past months: number them and make them final",
		Example: "  ebb invoice close 2026-01",
		Args:    takes(0, 1, "at most one month"),
	}
	request := &ebbv1.CloseInvoicesRequest{}
	command.Flags().StringVar(&request.Organization, "organization", "",
		"only the invoices of the organization with this `NAME`")

	return onCluster(command, func(ctx context.Context, r *remote, args []string) (err error) {
		// What cannot be undone must not widen to everything because a script's variable was empty.
		if command.Flags().Changed("organization") && request.GetOrganization() == "" {
			return refusal.Invalid.Errorf("--organization is empty, expected a name")
		}
		if len(args) > 0 {
			if request.Month, err = parseMonth(args[0]); err != nil {
				return refusal.Invalid.Errorf("the month is %.40q, %v", args[0], err)
			}
		}
		closed, err := r.CloseInvoices(ctx, request)
		if err != nil {
			return err
		}
		defer fmt.Fprintln(os.Stderr, show.Closing(closed))
		return r.print(closed, func(w io.Writer) error {
			if len(closed.GetInvoices()) == 0 {
				return nil
			}
			return show.Listing(w, statement.Invoices(closed.GetInvoices()))
		})
	})
}

func creditInvoiceCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "credit NUMBER | ORGANIZATION | --charge ID",
		Short: "Credit an amount to an invoice, a draft or a single charge",
		Long: `Credit an amount to a draft invoice, or correct a closed invoice. A closed invoice never changes, so its
credit appears on the organization's next invoice. With --charge, the default amount is the whole
charge.`,
		Example: "  ebb invoice credit 7 --amount 12.50 --reason 'n017 was throttled'\n" +
			"  ebb invoice credit vision --month 2026-01 --amount 40 --reason 'goodwill'\n" +
			"  ebb invoice credit --charge 17.1.1 --reason 'the job ran on a faulty GPU'",
	}
	named, request := namesInvoice(command), &ebbv1.CreditInvoiceRequest{RequestId: rand.Text()}
	command.Args = func(command *cobra.Command, args []string) error {
		if request.GetChargeId() != "" {
			return noArguments(command, args)
		}
		return takes(1, 1, "an invoice's number or an organization, or else --charge")(command, args)
	}
	command.Flags().StringVar(&request.ChargeId, "charge", "", "the `ID` of one charge, as ebb invoice charges shows it")
	command.Flags().Var(value(&request.AmountMicros, "AMOUNT", "", parseCredit), "amount",
		"the amount, in the invoice's currency; a negative amount reverses an earlier credit")
	command.Flags().StringVar(&request.Reason, "reason", "",
		"the `TEXT` to show on the invoice as the reason for the credit")
	cobra.CheckErr(command.MarkFlagRequired("reason"))
	command.MarkFlagsOneRequired("amount", "charge")

	return onCluster(command, func(ctx context.Context, r *remote, args []string) error {
		if command.Flags().Changed("amount") && request.GetAmountMicros() == 0 { // it would credit a whole charge
			return refusal.Invalid.Errorf("the amount is 0, expected an amount such as 12.50")
		}
		if len(args) > 0 {
			name := named(args[0])
			request.Number, request.Organization = name.GetNumber(), name.GetOrganization()
			request.Month, request.Currency = name.GetMonth(), name.GetCurrency()
		}
		var credited *ebbv1.CreditInvoiceResponse
		if err := client.Persist(ctx, func() (err error) {
			credited, err = r.CreditInvoice(ctx, request)
			return err
		}); err != nil {
			return err
		}
		return r.print(credited, func(w io.Writer) error {
			_, err := fmt.Fprintln(w, show.Credited(credited))
			return err
		})
	})
}

func parseCredit(text string) (int64, error) {
	digits, negative := strings.CutPrefix(text, "-")
	amount, err := money.Parse(digits)
	if err != nil {
		return 0, errors.New("expected an amount such as 12.50")
	}
	if negative {
		amount = -amount
	}
	return int64(amount), nil
}
