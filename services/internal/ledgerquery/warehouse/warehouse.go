// Package warehouse reads the ledger from ClickHouse. Only the ledger service writes to those tables.
//
// Each row's key is its event's place in the log, so FINAL removes the duplicate if a row was written twice. The
// watermark is the last commit whose rows have all been written. Every query stops at a position that the watermark has
// reached, so it never sees a half-written batch.
package warehouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/retry"
)

const (
	defaultDatabase = "ebb"
	// A question waits this long for the ledger to reach its position.
	patience  = 5 * time.Second
	pollEvery = 50 * time.Millisecond
)

// A Warehouse is a pool of connections to the ledger's database. It is safe for concurrent use.
type Warehouse struct {
	Conn    driver.Conn
	options clickhouse.Options
}

// Open prepares connections, which are made when they are first needed.
func Open(options clickhouse.Options) (*Warehouse, error) {
	if options.Auth.Database == "" {
		options.Auth.Database = defaultDatabase
	}
	conn, err := clickhouse.Open(&options)
	if err != nil {
		return nil, fmt.Errorf("open ClickHouse: %w", err)
	}
	return &Warehouse{Conn: conn, options: options}, nil
}

// Close closes the connections.
func (w *Warehouse) Close() error { return w.Conn.Close() }

// EnsureDatabase creates the database if it cannot be reached.
func (w *Warehouse) EnsureDatabase(ctx context.Context) error {
	if w.Conn.Exec(ctx, "SELECT 1") == nil {
		return nil
	}
	options := w.options
	options.Auth.Database = ""
	conn, err := clickhouse.Open(&options)
	if err != nil {
		return err
	}
	defer conn.Close()
	named := clickhouse.Context(ctx, clickhouse.WithParameters(clickhouse.Parameters{"name": w.options.Auth.Database}))
	return conn.Exec(named, "CREATE DATABASE IF NOT EXISTS {name:Identifier}")
}

// Watermark returns the last commit whose rows have all been written.
func (w *Warehouse) Watermark(ctx context.Context) (events.Mark, error) {
	var position uint64
	var hash string
	if err := w.Conn.QueryRow(ctx, "SELECT max(position), argMax(hash, position) FROM watermark").Scan(&position, &hash); err != nil {
		return events.Mark{}, fmt.Errorf("read the ledger: %w", Plainly(err))
	}
	return events.Mark{Position: events.Position(position), Hash: []byte(hash)}, nil
}

// Await waits a while for the watermark to reach a position.
func (w *Warehouse) Await(ctx context.Context, position uint64) error {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); retry.Sleep(ctx, pollEvery) {
		mark, err := w.Watermark(ctx)
		if unbuilt(err) {
			continue
		}
		if err != nil || uint64(mark.Position) >= position {
			return err
		}
	}
	return ledgerquery.ErrStale
}

// unbuilt reports whether the ledger service has yet to make its database or tables.
func unbuilt(err error) bool {
	const unknownTable, unknownDatabase = 60, 81
	exception, ok := errors.AsType[*clickhouse.Exception](err)
	return ok && (exception.Code == unknownTable || exception.Code == unknownDatabase)
}

// Plainly strips an error of the driver's account of the request, when that never got through.
func Plainly(err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		return request.Err
	}
	return err
}

// query waits for the ledger to reach a position, which the SQL knows as {as_of:UInt64}, and
// returns its rows. Values reach the server as parameters, never as SQL.
func query[Row any](
	ctx context.Context, w *Warehouse, asOf uint64, sql string, parameters clickhouse.Parameters,
) ([]Row, error) {
	if err := w.Await(ctx, asOf); err != nil {
		return nil, err
	}
	parameters["as_of"] = strconv.FormatUint(asOf, 10)
	var rows []Row
	if err := w.Conn.Select(clickhouse.Context(ctx, clickhouse.WithParameters(parameters)), &rows, sql); err != nil {
		return nil, fmt.Errorf("query the ledger: %w", Plainly(err))
	}
	// The ledger may have been emptied meanwhile, to be rebuilt.
	if mark, err := w.Watermark(ctx); err != nil || uint64(mark.Position) < asOf {
		return nil, cmp.Or(err, ledgerquery.ErrStale)
	}
	return rows, nil
}

func nanoseconds(t time.Time) string { return strconv.FormatInt(t.UnixNano(), 10) }
