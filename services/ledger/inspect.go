package ledger

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery/warehouse"
	"github.com/ebb-scheduler/ebb/services/internal/storage/atomicfile"
)

// Inspect checks the files of an embedded ledger, which has no other copy to notice damage by.
// ClickHouse would leave a broken part out of its answers without a word. The file at schemaPath
// remembers the tables' definitions, which have no checksum of their own.
func Inspect(ctx context.Context, w *warehouse.Warehouse, schemaPath string) error {
	if err := w.EnsureDatabase(ctx); err != nil {
		return err
	}
	schema, err := schemaHash(ctx, w)
	if err != nil {
		return err
	}
	remembered, _ := os.ReadFile(schemaPath) // without it, the definitions are taken as they are
	if remembered != nil && string(remembered) != schema {
		return errors.New("the definition of a table has changed")
	}
	if err := migrate(ctx, w); errors.Is(err, errNewerSchema) {
		return nil // that is no damage, and the ledger service reports it
	} else if err != nil {
		return err
	}
	if err := checkParts(ctx, w); err != nil {
		return err
	}
	schema, err = schemaHash(ctx, w)
	if err != nil || schema == string(remembered) {
		return err
	}
	return atomicfile.Write(schemaPath, []byte(schema))
}

func schemaHash(ctx context.Context, w *warehouse.Warehouse) (hash string, err error) {
	const query = `SELECT hex(SHA256(arrayStringConcat(arraySort(groupArray(create_table_query)))))
		FROM system.tables WHERE database = currentDatabase() AND has(?, name)`
	err = w.Conn.QueryRow(ctx, query, tableNames()).Scan(&hash)
	return hash, err
}

func checkParts(ctx context.Context, w *warehouse.Warehouse) error {
	for _, table := range tableNames() {
		var sound uint8
		if err := w.Conn.QueryRow(ctx, "CHECK TABLE "+table+" SETTINGS check_query_single_value_result = 1").Scan(&sound); err != nil {
			return err
		}
		if sound == 0 {
			return fmt.Errorf("a part of the table %s does not match its checksum", table)
		}
	}
	var broken uint64
	const query = "SELECT count() FROM system.detached_parts WHERE database = currentDatabase() AND reason NOT IN ('', 'ignored')"
	if err := w.Conn.QueryRow(ctx, query).Scan(&broken); err != nil {
		return err
	}
	if broken > 0 {
		return fmt.Errorf("%d parts of its tables are broken", broken)
	}
	return nil
}
