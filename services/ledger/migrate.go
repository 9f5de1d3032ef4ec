package ledger

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery/warehouse"
)

// Migrations run in the order of their names, and are never changed once released. ClickHouse has
// no transactions, so every statement must be safe to run twice.
//
//go:embed migrations/*.sql
var migrations embed.FS

var errNewerSchema = errors.New("a newer release of Ebb has migrated the ledger; upgrade this program")

func migrate(ctx context.Context, w *warehouse.Warehouse) error {
	if err := w.EnsureDatabase(ctx); err != nil {
		return err
	}
	const versions = `CREATE TABLE IF NOT EXISTS schema_versions (version UInt32) ENGINE = ReplacingMergeTree ORDER BY version`
	if err := w.Conn.Exec(ctx, versions); err != nil {
		return err
	}
	var applied uint32
	if err := w.Conn.QueryRow(ctx, "SELECT max(version) FROM schema_versions").Scan(&applied); err != nil {
		return err
	}
	names, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return err
	}
	if int(applied) > len(names) {
		return errNewerSchema
	}
	for i, name := range names[applied:] {
		if err := apply(ctx, w, name, applied+uint32(i)+1); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func apply(ctx context.Context, w *warehouse.Warehouse, name string, version uint32) error {
	script, err := migrations.ReadFile(name)
	if err != nil {
		return err
	}
	for statement := range strings.SplitSeq(strings.TrimSuffix(string(script), ";\n"), ";\n") {
		if err := w.Conn.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return insert(ctx, w, "schema_versions", []row{{version}})
}
