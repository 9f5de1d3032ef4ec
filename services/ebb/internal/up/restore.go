package up

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"slices"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/delivery"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/salvage"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/serve"
	"github.com/ebb-scheduler/ebb/services/gateway"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/storage/backup"
)

// An Installation is where a log is kept: a NATS server, or else a data directory.
type Installation struct {
	DataDir string
	NATS    serve.NATS
	// ClickHouse is the DSN of its ledger, or empty for the data directory's.
	ClickHouse string
	Logger     *slog.Logger
}

// Restore puts a backup or an export, whose log has been verified, where Run will find it. It returns
// the id that the next job gets.
func (i Installation) Restore(ctx context.Context, file *backup.File, actor string) (work.JobID, error) {
	if i.NATS.URL == "" {
		if err := checkEmpty(i.DataDir); err != nil {
			return 0, err
		}
		lock, err := lockDataDir(i.DataDir)
		if err != nil {
			return 0, err
		}
		defer lock.Close()
		if s, err := inspectStore(i.DataDir); err != nil || len(s.problems) > 0 { // to start NATS on it would cut its files
			return 0, cmp.Or(err,
				refusal.Unfit.Errorf("%s holds a damaged log: %v; choose another with --data-dir",
					i.DataDir, events.ErrNotEmpty))
		}
	}
	original, err := file.Log()
	if err != nil {
		return 0, err
	}
	var nextJob work.JobID
	export, w := io.Pipe()
	defer export.Close()
	go func() {
		var err error
		nextJob, err = salvage.Restored(original, w, actor)
		w.CloseWithError(err)
	}()
	if err := i.install(ctx, export, file); err != nil {
		return 0, err
	}
	return nextJob, nil
}

// install makes an export the log of the installation, which must be empty, and adds a backup's other streams.
func (i Installation) install(ctx context.Context, export io.Reader, others *backup.File) error {
	c := newCluster(Options{DataDir: i.DataDir, NATS: i.NATS, Logger: i.Logger})
	disconnect, err := c.connect()
	if err != nil {
		return err
	}
	defer disconnect()
	conn, replicas := c.host.Conn, c.host.Replicas
	err = events.RestoreWith(ctx, conn, replicas, export, func() error {
		_, err := delivery.OpenSecrets(ctx, conn, replicas)
		if err := errors.Join(err, gateway.CreateStreams(ctx, conn, replicas)); err != nil {
			return err
		}
		return others.PutBack(ctx, conn)
	})
	if errors.Is(err, events.ErrNotEmpty) {
		return refusal.Unfit.Errorf("%v", err)
	}
	return err
}

// checkEmpty lets pass what an interrupted restore or a new file system leaves. The mark and what
// NATS holds are looked at later.
func checkEmpty(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("--data-dir: %w", err)
	}
	for _, entry := range entries {
		if name := entry.Name(); !slices.Contains([]string{"lock", natsDir, markFile, "lost+found"}, name) {
			return refusal.Unfit.Errorf("%s holds %s: %v; choose another with --data-dir",
				dir, name, events.ErrNotEmpty)
		}
	}
	return nil
}
