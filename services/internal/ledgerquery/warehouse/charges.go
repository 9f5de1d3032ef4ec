package warehouse

import (
	"context"
	"strconv"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A ChargeQuery selects a page of the charges behind an invoice.
type ChargeQuery struct {
	Invoice    invoice.Key
	WaivedOnly bool
	From       rating.PostingID
	Most       int
}

const chargeColumns = `job, attempt, charge, class, budget, organization, user, pool, gpu_millis, guarantee_ns, currency,
	per_gpu_hour_micros, month, start_time, seconds, amount_micros, waiver, forgone_micros, outcome, self_evicted, reverses,
	invoice_month`

type chargeRow struct {
	Job          uint64    `ch:"job"`
	Attempt      uint32    `ch:"attempt"`
	Number       uint32    `ch:"charge"`
	Class        string    `ch:"class"`
	Budget       uint32    `ch:"budget"`
	Organization uint32    `ch:"organization"`
	User         string    `ch:"user"`
	Pool         string    `ch:"pool"`
	GPUs         int64     `ch:"gpu_millis"`
	Guarantee    int64     `ch:"guarantee_ns"`
	Currency     string    `ch:"currency"`
	PerGPUHour   int64     `ch:"per_gpu_hour_micros"`
	Month        string    `ch:"month"`
	Start        time.Time `ch:"start_time"`
	Seconds      int64     `ch:"seconds"`
	Amount       int64     `ch:"amount_micros"`
	Waiver       string    `ch:"waiver"`
	Forgone      int64     `ch:"forgone_micros"`
	Outcome      string    `ch:"outcome"`
	SelfEvicted  bool      `ch:"self_evicted"`
	Reverses     uint32    `ch:"reverses"`
	InvoiceMonth string    `ch:"invoice_month"`
}

func (r chargeRow) posting() rating.Posting {
	return rating.Posting{
		ID: rating.PostingID{
			Attempt: work.AttemptID{Job: work.JobID(r.Job), Number: int(r.Attempt)}, Number: int(r.Number),
		},
		Terms: work.Terms{
			Class: named[work.Class](r.Class), Budget: work.BudgetID(r.Budget),
			Organization: work.BudgetID(r.Organization),
			User:         r.User, Pool: work.Pool(r.Pool), GPUs: unit.GPUs(r.GPUs),
			Guarantee: time.Duration(r.Guarantee),
		},
		Tariff: rating.Tariff{Currency: r.Currency, PerGPUHour: money.Micros(r.PerGPUHour)},
		Part: rating.Part{
			Month: monthNamed(r.Month), Start: r.Start.UTC(), Duration: time.Duration(r.Seconds) * time.Second,
			Amount: money.Micros(r.Amount), Forgone: money.Micros(r.Forgone),
		},
		Waiver: named[rating.Waiver](r.Waiver), Outcome: named[work.Outcome](r.Outcome), SelfEvicted: r.SelfEvicted,
		Reverses: int(r.Reverses),
	}
}

// Charges returns them in the order of their ids.
func (w *Warehouse) Charges(ctx context.Context, asOf uint64, q ChargeQuery) ([]rating.Posting, error) {
	parameters := keyParameters(q.Invoice)
	parameters["waived_only"], parameters["most"] = strconv.FormatBool(q.WaivedOnly), strconv.Itoa(q.Most)
	parameters["job"] = q.From.Attempt.Job.String()
	parameters["attempt"], parameters["charge"] = strconv.Itoa(q.From.Attempt.Number), strconv.Itoa(q.From.Number)
	rows, err := query[chargeRow](ctx, w, asOf, `
		SELECT `+chargeColumns+` FROM charges FINAL
		WHERE `+onInvoice+` AND (waiver != '' OR NOT {waived_only:Bool})
			AND job >= {job:UInt64} AND (job > {job:UInt64} OR (attempt, charge) >= ({attempt:UInt32}, {charge:UInt32}))
		ORDER BY job, attempt, charge LIMIT {most:UInt32}`, parameters)
	return codec.Each(rows, chargeRow.posting), err
}

// ChargesOf returns those of one attempt, in order.
func (w *Warehouse) ChargesOf(ctx context.Context, asOf uint64, attempt work.AttemptID) ([]event.ChargePosted, error) {
	rows, err := query[chargeRow](ctx, w, asOf, `
		SELECT `+chargeColumns+` FROM charges FINAL
		WHERE job = {job:UInt64} AND attempt = {attempt:UInt32} AND position <= {as_of:UInt64} ORDER BY charge`,
		clickhouse.Parameters{"job": attempt.Job.String(), "attempt": strconv.Itoa(attempt.Number)})
	return codec.Each(rows, func(r chargeRow) event.ChargePosted {
		return event.ChargePosted{Posting: r.posting(), InvoiceMonth: monthNamed(r.InvoiceMonth)}
	}), err
}
