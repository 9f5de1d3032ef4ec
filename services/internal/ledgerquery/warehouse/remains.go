package warehouse

import (
	"context"
	"fmt"
	"time"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Latest returns the time of the newest commit that has left a row.
func (w *Warehouse) Latest(ctx context.Context) (latest time.Time, err error) {
	const query = "SELECT greatest((SELECT max(time) FROM job_events), (SELECT max(time) FROM demand))"
	err = w.Conn.QueryRow(ctx, query).Scan(&latest)
	return latest, Plainly(err)
}

// Highest returns the highest job id and invoice number in the ledger.
func (w *Warehouse) Highest(ctx context.Context) (work.JobID, invoice.Number, error) {
	var job uint64
	var number uint32
	const query = "SELECT assumeNotNull((SELECT max(job) FROM job_events)), assumeNotNull((SELECT max(invoice) FROM invoices))"
	err := w.Conn.QueryRow(ctx, query).Scan(&job, &number)
	return work.JobID(job), invoice.Number(number), Plainly(err)
}

// Remains returns what the ledger holds of some commits, for a log that has lost them: all events of
// jobs, credits without their request ids, and closed invoices without their lines.
func (w *Warehouse) Remains(ctx context.Context, first, last events.Position) ([]event.Commit, error) {
	var rows []remainsRow
	const query = `SELECT * FROM (
		SELECT position, idx, time, event, toUInt32(0) AS closed, toUInt32(0) AS credited, toUInt32(0) AS organization,
			'' AS month, '' AS currency, toInt64(0) AS micros, '' AS reason, '' AS actor FROM job_events FINAL
		UNION ALL SELECT position, idx, time, '', invoice, 0, organization, invoice_month, currency, total_micros, '', actor FROM invoices FINAL
		UNION ALL SELECT position, idx, time, '', 0, corrects, organization, invoice_month, currency, amount_micros, reason, actor FROM credits FINAL
	) WHERE position BETWEEN ? AND ? ORDER BY position, idx`
	if err := w.Conn.Select(ctx, &rows, query, uint64(first), uint64(last)); err != nil {
		return nil, fmt.Errorf("query the ledger: %w", Plainly(err))
	}
	var commits []event.Commit
	for _, r := range rows {
		e, err := r.event()
		if err != nil {
			return nil, err
		}
		if len(commits) == 0 || commits[len(commits)-1].Position != r.Position {
			commits = append(commits, event.Commit{Position: r.Position, Time: r.Time.UTC()})
		}
		commit := &commits[len(commits)-1]
		commit.Events = append(commit.Events, e)
	}
	return commits, nil
}

type remainsRow struct {
	Position     uint64    `ch:"position"`
	Index        uint32    `ch:"idx"`
	Time         time.Time `ch:"time"`
	Event        string    `ch:"event"`
	Closed       uint32    `ch:"closed"`
	Credited     uint32    `ch:"credited"`
	Organization uint32    `ch:"organization"`
	Month        string    `ch:"month"`
	Currency     string    `ch:"currency"`
	Micros       int64     `ch:"micros"`
	Reason       string    `ch:"reason"`
	Actor        string    `ch:"actor"`
}

func (r remainsRow) event() (event.Event, error) {
	if r.Event != "" {
		return decodeEvent(r.Event)
	}
	month, err := rating.ParseMonth(r.Month)
	key, amount := invoice.Key{Organization: work.BudgetID(r.Organization), Month: month, Currency: r.Currency},
		money.Micros(r.Micros)
	if r.Closed != 0 {
		return event.InvoiceClosed{
			Invoice: invoice.Invoice{Number: invoice.Number(r.Closed), Key: key, Total: amount}, Actor: r.Actor,
		}, err
	}
	credit := invoice.Credit{Corrects: invoice.Number(r.Credited), Amount: amount, Reason: r.Reason, Actor: r.Actor}
	return event.CreditIssued{Credit: credit, Draft: key}, err
}
