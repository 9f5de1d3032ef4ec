package up

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/salvage"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/serve"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery/warehouse"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
	"github.com/ebb-scheduler/ebb/services/internal/storage/atomicfile"
	"github.com/ebb-scheduler/ebb/services/internal/storage/backup"
	"github.com/ebb-scheduler/ebb/services/ledger/engine"
)

// A damaged is an installation whose stored data has been looked at, and has not been changed.
type damaged struct {
	remains  salvage.Remains
	problems []error
	// stream yields what is left of one of the streams that a backup holds.
	stream func(name string) backup.Messages
	// clear takes the damaged data out of the way, into a directory.
	clear func(keep string) error
}

// Repair replaces an installation's damaged data with what can be salvaged of it, and keeps the damaged
// data in a new directory under the data directory. No other process may be using the installation.
func (i Installation) Repair(ctx context.Context, actor string, dryRun bool) (*ebbv1.Repair, error) {
	if _, err := os.Stat(i.DataDir); err != nil && i.NATS.URL == "" {
		return nil, refusal.Invalid.Errorf("--data-dir: %v", err)
	}
	lock, err := lockDataDir(i.DataDir)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	open := i.openFiles
	if i.NATS.URL != "" {
		open = i.openServer
	}
	d, closeStore, err := open(ctx)
	if err != nil {
		return nil, err
	}
	defer closeStore()

	export, err := os.CreateTemp(i.DataDir, ".repair-*")
	if err != nil {
		return nil, err
	}
	defer os.Remove(export.Name()) //nolint:errcheck // it is only a copy
	defer export.Close()
	report, err := i.salvage(ctx, d, actor, export)
	if err != nil || dryRun || len(report.GetProblems()) == 0 {
		return report, err
	}
	report.KeptIn = filepath.Join(i.DataDir, time.Now().UTC().Format("damaged-20060102-150405.000"))
	return report, i.replace(ctx, d, export, report)
}

// salvage writes the repaired log into a file, unless nothing is damaged.
func (i Installation) salvage(ctx context.Context, d damaged, actor string, export *os.File) (*ebbv1.Repair, error) {
	ledger, closeLedger, err := i.readLedger(ctx)
	if err != nil {
		return nil, err
	}
	defer closeLedger()
	d.remains.Ledger = ledger
	survey, err := salvage.Examine(ctx, d.remains)
	if err != nil {
		return nil, err
	}
	problems := codec.Each(d.problems, error.Error)
	if len(problems) == 0 && len(survey.Lost) > 0 {
		problems = []string{"the log lacks commits that it once had"}
	}
	if len(problems) == 0 {
		return &ebbv1.Repair{}, nil
	}
	report, err := salvage.Repair(ctx, d.remains, survey, actor, export)
	if err != nil {
		return nil, err
	}
	report.Problems = problems
	return report, nil
}

// replace first saves the result as a backup, from which an interrupted repair can be finished.
func (i Installation) replace(ctx context.Context, d damaged, export *os.File, report *ebbv1.Repair) error {
	keep := report.GetKeptIn()
	path := filepath.Join(keep, "repaired.backup")
	if err := os.Mkdir(keep, 0o700); err != nil {
		return err
	}
	if err := errors.Join(
		atomicfile.Stream(filepath.Join(keep, "report.txt"), func(w *os.File) error {
			return show.Repair(w, report, false)
		}),
		atomicfile.Stream(path, func(w *os.File) error { return backup.Assemble(w, fromStart(export), d.stream) }),
	); err != nil {
		return err
	}
	if err := i.installSaved(ctx, d, path); err != nil {
		return fmt.Errorf("the repair was interrupted; finish it by restoring %s into an empty installation: %w",
			path, err)
	}
	return errors.Join(os.Remove(path), moveInto(keep, filepath.Join(i.DataDir, markFile)))
}

func (i Installation) installSaved(ctx context.Context, d damaged, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	saved, err := backup.Open(file)
	if err != nil {
		return err
	}
	export, err := saved.Log()
	if err != nil {
		return err
	}
	keep := filepath.Dir(path)
	if err := errors.Join(d.clear(keep), moveInto(keep, filepath.Join(i.DataDir, ledgerDir))); err != nil {
		return err
	}
	return i.install(ctx, export, saved)
}

func fromStart(file *os.File) io.Reader { return io.NewSectionReader(file, 0, math.MaxInt64) }

// moveInto passes over a file that does not exist.
func moveInto(dir, path string) error {
	if err := os.Rename(path, filepath.Join(dir, filepath.Base(path))); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// readLedger returns nil if there is no ledger, or the embedded one cannot be read.
func (i Installation) readLedger(ctx context.Context) (_ *warehouse.Warehouse, _ func(), err error) {
	var options clickhouse.Options
	running, stop := context.WithCancel(ctx)
	var child sync.WaitGroup
	release := func() {
		stop()
		child.Wait()
	}
	dir := filepath.Join(i.DataDir, ledgerDir)
	if i.ClickHouse != "" {
		options, err = serve.ParseDSN(i.ClickHouse)
	} else if _, missing := os.Stat(dir); missing != nil {
		i.Logger.Info("there is no ledger to salvage from; --clickhouse names one on a server")
		return nil, release, nil
	} else {
		embedded := engine.New(dir, i.Logger)
		child.Go(func() { embedded.Run(running) })
		waiting, cancel := context.WithTimeout(ctx, engineTimeout)
		defer cancel()
		embedded.Await(waiting)
		options = embedded.Options()
	}
	var w *warehouse.Warehouse
	if err == nil {
		w, err = warehouse.Open(options)
	}
	if err == nil {
		_, err = w.Watermark(ctx)
	}
	switch {
	case err == nil:
		return w, func() { w.Close(); release() }, nil
	case i.ClickHouse != "":
		release()
		return nil, nil, fmt.Errorf("%w; leave out --clickhouse to repair without the ledger", err)
	}
	i.Logger.Warn("the ledger cannot be read, so nothing is salvaged from it", "error", err)
	return nil, release, nil
}
