package show

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/present/statement"
)

// Listing writes one of a report's tables, with its numbers to the right.
func Listing(w io.Writer, t statement.Table) error {
	rows := [][]string{codec.Each(t.Columns, func(c statement.Column) string { return strings.ToUpper(c.Name) })}
	for _, row := range t.Rows {
		rows = append(rows, codec.Each(row, Text))
	}
	for i, column := range t.Columns {
		if column.Numeric {
			alignRight(rows, i)
		}
	}
	return Table(w, rows)
}

func alignRight(rows [][]string, column int) {
	width := 0
	for _, row := range rows {
		width = max(width, utf8.RuneCountInString(row[column]))
	}
	for _, row := range rows {
		row[column] = fmt.Sprintf("%*s", width, row[column])
	}
}

// Document writes a report.
func Document(w io.Writer, d statement.Document) error {
	pair := func(f statement.Fact) []string { return []string{f.Name, f.Value} }
	fmt.Fprintln(w, d.Title)
	if d.Caution != "" {
		fmt.Fprintln(w, d.Caution)
	}
	if err := facts(w, codec.Each(d.Facts, pair)); err != nil {
		return err
	}
	for _, section := range d.Sections {
		fmt.Fprintln(w)
		if section.Heading != "" {
			fmt.Fprintln(w, section.Heading)
		}
		if err := Listing(w, section.Table); err != nil {
			return err
		}
	}
	fmt.Fprintln(w)
	totals := codec.Each(d.Totals, pair)
	alignRight(totals, 1)
	if err := Table(w, totals); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, "\n%s\n", strings.Join(d.Notes, "\n"))
	return err
}

// NoInvoices says why a list is empty.
func NoInvoices(samplePrices bool) string {
	if samplePrices {
		return "Nothing is invoiced, because the prices are samples. Set prices in cluster.yaml."
	}
	return "There is no such invoice or draft that you may read."
}

// Closing says what closing invoices came to.
func Closing(closed *ebbv1.CloseInvoicesResponse) string {
	switch n := len(closed.GetInvoices()); {
	case n == 0 && closed.GetSamplePrices():
		return "There is nothing to close. " + NoInvoices(true)
	case n == 0:
		return "There is nothing to close: no matching draft is for a month that has ended."
	case closed.GetUnsettledAttempts() == 0:
		return fmt.Sprintf("Closed %s. No attempts are left to charge for.", plural(n, "invoice"))
	default:
		return fmt.Sprintf("Closed %s. A later invoice will charge for %s whose cost is not final yet.",
			plural(n, "invoice"), plural(int(closed.GetUnsettledAttempts()), "attempt"))
	}
}

// Credited says where a credit went.
func Credited(r *ebbv1.CreditInvoiceResponse) string {
	sum, effect := money.Micros(r.GetCredit().GetAmountMicros()), "subtracted from"
	if sum < 0 {
		sum, effect = -sum, "added to"
	}
	text := fmt.Sprintf("%s %s is %s the %s invoice of organization %s",
		sum.Format(money.Digits(r.GetCurrency())), r.GetCurrency(), effect, r.GetMonth(), r.GetOrganization())
	if corrects := invoice.Number(r.GetCredit().GetInvoiceNumber()); corrects != 0 {
		text += ", to correct " + corrects.Describe()
	}
	return text
}
