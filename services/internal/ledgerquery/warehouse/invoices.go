package warehouse

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

type invoiceRow struct {
	Number       uint32    `ch:"invoice"`
	Organization uint32    `ch:"organization"`
	Name         string    `ch:"organization_name"`
	Issuer       string    `ch:"issuer"`
	ClosedAt     time.Time `ch:"time"`
	Month        string    `ch:"invoice_month"`
	TimeZone     string    `ch:"time_zone"`
	Start        time.Time `ch:"start_time"`
	End          time.Time `ch:"end_time"`
	Currency     string    `ch:"currency"`
	Digits       uint8     `ch:"currency_digits"`
	Charged      int64     `ch:"charged_micros"`
	Credited     int64     `ch:"credited_micros"`
	Total        int64     `ch:"total_micros"`
}

func (r invoiceRow) invoice() invoice.Invoice {
	return invoice.Invoice{
		Number: invoice.Number(r.Number),
		Key: invoice.Key{
			Organization: work.BudgetID(r.Organization), Month: monthNamed(r.Month), Currency: r.Currency,
		},
		Name: r.Name, Issuer: r.Issuer, ClosedAt: r.ClosedAt.UTC(),
		TimeZone: r.TimeZone, Start: r.Start.UTC(), End: r.End.UTC(), Digits: int(r.Digits),
		Charged: money.Micros(r.Charged), Credited: money.Micros(r.Credited), Total: money.Micros(r.Total),
	}
}

// Invoices returns some that are closed, in the order of their numbers, without lines or credits.
func (w *Warehouse) Invoices(ctx context.Context, asOf uint64, numbers []invoice.Number) ([]invoice.Invoice, error) {
	if len(numbers) == 0 {
		return nil, nil
	}
	rows, err := query[invoiceRow](ctx, w, asOf, `
		SELECT invoice, organization, organization_name, issuer, time, invoice_month, time_zone, start_time, end_time,
			currency, currency_digits, charged_micros, credited_micros, total_micros
		FROM invoices FINAL WHERE invoice IN {numbers:Array(UInt32)} AND position <= {as_of:UInt64} ORDER BY invoice`,
		clickhouse.Parameters{"numbers": array(numbers)})
	if err == nil && len(rows) != len(numbers) {
		return nil, fmt.Errorf("the ledger has %d rows for %d closed invoices; run ebb audit rebuild-ledger",
			len(rows), len(numbers))
	}
	return codec.Each(rows, invoiceRow.invoice), err
}

// Invoice returns the whole of one that is closed.
func (w *Warehouse) Invoice(ctx context.Context, asOf uint64, number invoice.Number) (invoice.Invoice, error) {
	found, err := w.Invoices(ctx, asOf, []invoice.Number{number})
	if err != nil {
		return invoice.Invoice{}, err
	}
	closed := found[0]
	if closed.Lines, err = w.lines(ctx, asOf, number); err != nil {
		return invoice.Invoice{}, err
	}
	closed.Credits, err = w.credits(ctx, asOf, closed.Key)
	return closed, err
}

type lineRow struct {
	Month           string `ch:"month"`
	Budget          uint32 `ch:"budget"`
	Path            string `ch:"budget_path"`
	Pool            string `ch:"pool"`
	Class           string `ch:"class"`
	Guarantee       int64  `ch:"guarantee_ns"`
	PerGPUHour      int64  `ch:"per_gpu_hour_micros"`
	Waiver          string `ch:"waiver"`
	SelfEvicted     bool   `ch:"self_evicted"`
	Charges         uint32 `ch:"charges"`
	GPUMilliSeconds int64  `ch:"gpu_milli_seconds"`
	Amount          int64  `ch:"amount_micros"`
	Forgone         int64  `ch:"forgone_micros"`
}

func (r lineRow) line() invoice.Line {
	return invoice.Line{
		Item: invoice.Item{
			Month: monthNamed(r.Month), Budget: work.BudgetID(r.Budget), Pool: work.Pool(r.Pool),
			Class:     named[work.Class](r.Class),
			Guarantee: time.Duration(r.Guarantee), PerGPUHour: money.Micros(r.PerGPUHour),
			Waiver: named[rating.Waiver](r.Waiver), SelfEvicted: r.SelfEvicted,
		},
		Path: r.Path,
		Sum: invoice.Sum{
			Charges: int(r.Charges), GPUMilliSeconds: r.GPUMilliSeconds, Amount: money.Micros(r.Amount),
			Forgone: money.Micros(r.Forgone),
		},
	}
}

func (w *Warehouse) lines(ctx context.Context, asOf uint64, number invoice.Number) ([]invoice.Line, error) {
	rows, err := query[lineRow](ctx, w, asOf, `
		SELECT month, budget, budget_path, pool, class, guarantee_ns, per_gpu_hour_micros, waiver, self_evicted,
			charges, gpu_milli_seconds, amount_micros, forgone_micros
		FROM invoice_lines FINAL WHERE invoice = {number:UInt32} AND position <= {as_of:UInt64} ORDER BY line`,
		clickhouse.Parameters{"number": strconv.Itoa(int(number))})
	return codec.Each(rows, lineRow.line), err
}

type creditRow struct {
	Corrects uint32 `ch:"corrects"`
	Amount   int64  `ch:"amount_micros"`
	Reason   string `ch:"reason"`
	Actor    string `ch:"actor"`
}

func (r creditRow) credit() invoice.Credit {
	return invoice.Credit{
		Corrects: invoice.Number(r.Corrects), Amount: money.Micros(r.Amount), Reason: r.Reason, Actor: r.Actor,
	}
}

func (w *Warehouse) credits(ctx context.Context, asOf uint64, key invoice.Key) ([]invoice.Credit, error) {
	rows, err := query[creditRow](ctx, w, asOf, `
		SELECT corrects, amount_micros, reason, actor FROM credits FINAL WHERE `+onInvoice+` ORDER BY position, idx`,
		keyParameters(key))
	return codec.Each(rows, creditRow.credit), err
}

// onInvoice selects the charges or credits of the invoice that keyParameters name.
const onInvoice = `organization = {organization:UInt32} AND invoice_month = {month:String}
	AND currency = unhex({currency:String}) AND position <= {as_of:UInt64}`

func keyParameters(key invoice.Key) clickhouse.Parameters {
	return clickhouse.Parameters{
		"organization": strconv.Itoa(int(key.Organization)), "month": key.Month.String(),
		"currency": hexed(key.Currency),
	}
}
