package ledger

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/follow"
	"github.com/ebb-scheduler/ebb/services/internal/storage/integrity"
	"github.com/ebb-scheduler/ebb/services/internal/verify/audit"
)

// One comparison takes in commits until either limit, which bounds its memory and keeps its answer
// within the bus's patience.
const (
	maxStretchSize = 8 << 20
	maxStretchTime = 2 * time.Second
)

// compare holds the ledger to the rows that the commits after a position imply. It may stop short of
// the last commit that is asked for, and says where.
func (s *Service) compare(ctx context.Context, after, through events.Position) (*ebbv1.LedgerComparison, error) {
	c := &comparison{Service: s}
	if _, err := s.resume(ctx); integrity.IsDamage(err) { // its rows are beside the point
		c.report(&ebbv1.Finding{Table: "watermark"}, "table watermark: %v", err)
		return &ebbv1.LedgerComparison{Position: uint64(through), Findings: c.findings}, nil
	}
	if err := s.Warehouse.Await(ctx, uint64(through)); err != nil {
		return nil, err
	}
	b, err := s.derive(ctx, after, through)
	if err != nil {
		return nil, err
	}
	result := &ebbv1.LedgerComparison{Position: uint64(b.through.Position)}
	for _, table := range b.tables() {
		result.Rows += uint64(len(table.rows))
		err := c.compareTable(ctx, table, after, b.through.Position)
		if err == nil && b.through.Position == through {
			err = c.checkBounds(ctx, table.name)
		}
		if err != nil {
			return nil, fmt.Errorf("table %s: %w", table.name, err)
		}
	}
	result.Findings = c.findings
	return result, nil
}

func (s *Service) derive(ctx context.Context, after, through events.Position) (*batch, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	b, feed := &batch{through: events.Mark{Position: after}}, follow.Open(ctx, s.Log, after)
	deadline := s.Clock.Monotonic().Add(maxStretchTime)
	for b.through.Position < through && b.size < maxStretchSize && s.Clock.Monotonic().Before(deadline) {
		if err := b.add(feed.Next(ctx)); err != nil {
			return nil, err
		}
	}
	return b, nil
}

type comparison struct {
	*Service
	findings []*ebbv1.Finding
}

func (c *comparison) full() bool { return len(c.findings) >= audit.MaxFindings }

func (c *comparison) report(finding *ebbv1.Finding, format string, args ...any) {
	if !c.full() {
		finding.Message = fmt.Sprintf(format, args...)
		c.findings = append(c.findings, finding)
	}
}

func (c *comparison) reportRow(table string, at place, columns []string, problem string) {
	c.report(&ebbv1.Finding{Table: table, Position: at.position, Index: &at.index, Columns: columns},
		"table %s, the row of commit %d, event %d: %s", table, at.position, at.index, problem)
}

// compareTable reads the table without FINAL, so that no version of a row can hide behind another.
// A row that was written twice alike is no fault.
func (c *comparison) compareTable(ctx context.Context, t table, after, through events.Position) error {
	implied := expect(t.rows)
	var strays []row
	columns, err := c.scan(ctx, t.name, fmt.Sprintf("position > %d AND position <= %d", after, through), func(stored row) bool {
		if !implied.match(stored) {
			strays = append(strays, stored.detach())
		}
		return len(strays) < audit.MaxFindings
	})
	if err != nil {
		return err
	}
	// Over HTTP, an answer without rows has no columns either.
	if len(t.rows) > 0 && len(columns) > 0 && len(t.rows[0]) != len(columns) {
		c.report(&ebbv1.Finding{Table: t.name}, "table %s has %d columns, expected %d",
			t.name, len(columns), len(t.rows[0]))
		return nil
	}
	for _, stray := range strays {
		c.explain(t.name, columns, stray, implied)
	}
	for _, r := range implied.rows {
		if !r.found && !c.full() {
			c.reportRow(t.name, r.place(), nil, "it is missing")
		}
	}
	return nil
}

// explain reports a row that the log does not imply, as a change to the closest row of its event.
func (c *comparison) explain(table string, columns []string, stray row, implied *expectedRows) {
	closest, differing := implied.closest(stray)
	if closest == nil {
		c.reportRow(table, stray.place(), nil, "the log implies no such row")
		return
	}
	closest.found = true
	var names, problems []string
	for _, i := range differing {
		names = append(names, columns[i])
		problems = append(problems,
			fmt.Sprintf("%s is %.100s, but the log implies %.100s",
				columns[i], appendCell(nil, stray[i]), appendCell(nil, closest.row[i])))
	}
	c.reportRow(table, stray.place(), names, strings.Join(problems, "; "))
}

// checkBounds finds rows that claim to be from before the log's first commit, or after its last.
func (c *comparison) checkBounds(ctx context.Context, table string) error {
	c.writing.Lock() // so that no row is written for a commit later than this head
	defer c.writing.Unlock()
	head, err := c.Log.Head(ctx)
	if err != nil {
		return err
	}
	_, err = c.scan(ctx, table, fmt.Sprintf("position = 0 OR position > %d", head), func(stored row) bool {
		c.reportRow(table, stored.place(), nil, "the log has no such commit")
		return !c.full()
	})
	return err
}

// scan shows a function the rows that meet a condition, for as long as it wants more, and returns
// the names of the columns. Each value is a pointer that is used again for the next row.
func (c *comparison) scan(ctx context.Context, table, condition string, visit func(row) bool) ([]string, error) {
	rows, err := c.Warehouse.Conn.Query(ctx, "SELECT * FROM "+table+" WHERE "+condition)
	if err != nil {
		return nil, err
	}
	defer rows.Close() //nolint:errcheck // Err has said it
	var stored row
	for _, column := range rows.ColumnTypes() {
		stored = append(stored, reflect.New(column.ScanType()).Interface())
	}
	for rows.Next() {
		for _, cell := range stored {
			reflect.ValueOf(cell).Elem().SetZero() // the driver need not touch it for a NULL
		}
		if err := rows.Scan(stored...); err != nil {
			return nil, err
		}
		if !visit(stored) {
			break
		}
	}
	return rows.Columns(), rows.Err()
}
