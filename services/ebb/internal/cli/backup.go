//go:build !client

package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/user"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/up"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
	"github.com/ebb-scheduler/ebb/services/internal/storage/atomicfile"
	"github.com/ebb-scheduler/ebb/services/internal/storage/backup"
	"github.com/ebb-scheduler/ebb/services/internal/verify/audit"
)

func exportCommand() *cobra.Command {
	return onCluster(&cobra.Command{
		Use:   "export FILE",
		Short: "Export the event log to a file for an auditor, without secrets",
		Long: `Export the whole event log to a file while the cluster keeps running. Check the file with ebb audit
verify --file. An existing file is replaced only when the new export is complete.

An export does not contain jobs' scripts and variables. To be able to restore the cluster, use ebb
backup.`,
		Example: "  ebb audit export log.ebb",
		Args:    takes(1, 1, "the file to write"),
	}, func(ctx context.Context, r *remote, args []string) error {
		if err := checkReplaceable(args[0]); err != nil {
			return err
		}
		var head *ebbv1.Head
		if err := atomicfile.Stream(args[0], func(file *os.File) (err error) {
			head, err = r.export(ctx, file)
			return err
		}); err != nil {
			return err
		}
		return r.print(head, func(w io.Writer) error {
			_, err := fmt.Fprintf(w, "Exported %d commits to %s. Store the log's head in a separate place, "+
				"so that you can verify the log later:\n%s\n",
				head.GetPosition(), args[0], codec.FormatHead(head))
			return err
		})
	})
}

func (r *remote) export(ctx context.Context, w io.Writer) (head *ebbv1.Head, _ error) {
	stream, err := r.ExportLog(ctx, &ebbv1.ExportLogRequest{})
	err = receive(stream, err, func(chunk *ebbv1.ExportChunk) error {
		head = chunk.GetHead()
		_, err := w.Write(chunk.GetData())
		return err
	})
	return head, err
}

func checkReplaceable(path string) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return refusal.Invalid.Errorf("%s is not an ordinary file", path)
	}
	return nil
}

func backupCommand() *cobra.Command {
	return onCluster(&cobra.Command{
		Use:   "backup FILE",
		Short: "Back up a running cluster to a file",
		Long: `Save everything that ebb restore needs: the event log, the scripts and variables of unfinished jobs,
jobs' output and destinations' secrets. The cluster keeps running.

The file contains secrets, so only its owner can read it. An existing FILE is replaced only after the
new backup has been verified.`,
		Example: "  ebb backup /backups/ebb.backup",
		Args:    takes(1, 1, "the file to write"),
	}, func(ctx context.Context, r *remote, args []string) error {
		if err := checkReplaceable(args[0]); err != nil {
			return err
		}
		var v *ebbv1.Verification
		if err := atomicfile.Stream(args[0], func(file *os.File) (err error) {
			v, err = r.backUp(ctx, file)
			return err
		}); err != nil {
			return err
		}
		return r.print(v, func(w io.Writer) error {
			_, err := fmt.Fprintf(w, "Backed up %d commits to %s. The file holds secrets. The log's head is:\n%s\n",
				v.GetCommits(), args[0], codec.FormatHead(v.GetHeads()[0]))
			return err
		})
	})
}

// backUp fails unless what it has written could be restored.
func (r *remote) backUp(ctx context.Context, file *os.File) (*ebbv1.Verification, error) {
	stream, err := r.CreateBackup(ctx, &ebbv1.CreateBackupRequest{})
	if err := receive(stream, err, func(chunk *ebbv1.BackupChunk) error {
		_, err := file.Write(chunk.GetData())
		return err
	}); err != nil {
		return nil, err
	}
	_, v, err := verifyBackup(ctx, file, nil)
	if err == nil && !v.GetSound() {
		err = fmt.Errorf("no backup was written, because the log is not sound: %s", v.GetFindings()[0].GetMessage())
	}
	return v, err
}

func verifyBackup(ctx context.Context, file *os.File, kept []events.Mark) (*backup.File, *ebbv1.Verification, error) {
	saved, err := backup.Open(file)
	if err != nil {
		return nil, nil, err
	}
	export, err := saved.Log()
	if err != nil {
		return nil, nil, err
	}
	v, err := audit.Verify(ctx, export, kept)
	return saved, v, errors.Join(err, saved.CheckStreams())
}

// addInstallationFlags returns a function that gives the installation which the flags name.
func addInstallationFlags(command *cobra.Command, purpose string) func() (up.Installation, error) {
	var i up.Installation
	server, flags := &serverFlags{subdir: "data"}, command.Flags()
	flags.SortFlags = false
	flags.StringVar(&server.dataDir, "data-dir", "", "the `DIR` "+purpose+" (default ~/.local/share/ebb/data)")
	addNATSFlags(flags, &i.NATS, purpose)
	return func() (_ up.Installation, err error) {
		i.Logger = slog.Default()
		i.DataDir, err = server.dir()
		if err == nil {
			i.DataDir, err = filepath.Abs(i.DataDir)
		}
		return i, err
	}
}

// operator returns who is running this command, for the log.
func operator() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return fmt.Sprint("uid ", os.Getuid())
}

func restoreCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "restore FILE",
		Short: "Restore a backup or an export into an empty installation",
		Long: `Verify a backup or an export, and restore it into an empty installation. You can then start Ebb on that
installation. If the restore is interrupted, Ebb refuses to start there until you run the restore again.`,
		Example: "  ebb restore ebb.backup --data-dir restored",
		Args:    takes(1, 1, "the file of a backup or an export"),
	}
	installation, offline, kept := addInstallationFlags(command, "to restore into"), &remote{}, addHeadFlag(command)
	addFormatFlag(command, &offline.format)
	command.MarkFlagsMutuallyExclusive("data-dir", "nats")
	command.RunE = func(command *cobra.Command, args []string) error {
		into, err := installation()
		if err != nil {
			return err
		}
		file, err := openExport(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		saved, v, err := verifyBackup(command.Context(), file, *kept)
		if err != nil {
			return err
		}
		if !v.GetSound() {
			fmt.Fprintln(os.Stderr, "ebb: nothing was restored, because the log in the file is not sound")
			return offline.printVerification(v)
		}
		nextJob, err := into.Restore(command.Context(), saved, operator())
		if err != nil {
			return err
		}
		return offline.print(v, func(w io.Writer) error { return show.Restored(w, v, saved.Complete(), nextJob) })
	}
	return command
}

func repairCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "repair",
		Short: "Repair a damaged event log, and list the jobs and charges that were lost",
		Long: `Repair an event log that is too damaged for Ebb to start. Stop Ebb first. The repair keeps what is left
of the log, and uses the ledger to recover what it can of the rest.

The damaged data is moved to a new folder in the data directory. Job ids and invoice numbers that are
known to have been used are never reused. The repair is recorded in the log.`,
		Example: "  ebb repair --data-dir /srv/ebb --dry-run\n  ebb repair --nats tls://n1,tls://n2,tls://n3 --clickhouse \"$EBB_CLICKHOUSE\"",
		Args:    noArguments,
	}
	installation, offline := addInstallationFlags(command, "to repair"), &remote{}
	dsn := command.Flags().String("clickhouse", "",
		"the `DSN` of the ledger, if the ledger is not in the data directory")
	dryRun := command.Flags().Bool("dry-run", false, "print what would be lost, and change nothing")
	addFormatFlag(command, &offline.format)
	command.RunE = func(command *cobra.Command, _ []string) error {
		damaged, err := installation()
		if err != nil {
			return err
		}
		damaged.ClickHouse = *dsn
		report, err := damaged.Repair(command.Context(), operator(), *dryRun)
		if err != nil {
			return err
		}
		return offline.print(report, func(w io.Writer) error { return show.Repair(w, report, *dryRun) })
	}
	return command
}
