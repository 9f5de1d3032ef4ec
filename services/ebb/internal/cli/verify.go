package cli

import (
	"context"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/verify/audit"
)

func verifyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "verify",
		Short: "Check the whole log, and the ledger against it",
		Long: `Check the log's hash chains and invariants, recompute every charge, and compare every row of the
ledger with the log. The log is fetched and checked on this machine. Keep the heads that this prints
away from the cluster: only they can show later that the log was not rewritten or cut short.`,
		Example: "  ebb audit verify\n  ebb audit verify --file log.ebb",
		Args:    noArguments,
	}
	kept := addHeadFlag(command)
	return onClusterOrExport(command, func(ctx context.Context, r *remote, export *os.File, _ []string) (err error) {
		var v *ebbv1.Verification
		switch {
		case export == nil:
			v, err = r.verify(ctx, *kept)
		case isPipe(export):
			v, err = audit.Verify(ctx, export, *kept)
		default:
			_, v, err = verifyBackup(ctx, export, *kept)
		}
		if err != nil {
			return err
		}
		return r.printVerification(v)
	})
}

func addHeadFlag(command *cobra.Command) *[]events.Mark {
	var kept []events.Mark
	command.Flags().Func("head", "a `POSITION:HASH` kept from before, which the log must agree with; may be repeated", func(text string) error {
		head, err := audit.ParseHead(text)
		kept = append(kept, head)
		return err
	})
	return &kept
}

// verify checks the log here, as it arrives, while the cluster compares its ledger.
func (r *remote) verify(ctx context.Context, kept []events.Mark) (*ebbv1.Verification, error) {
	var v *ebbv1.Verification
	var ledger *ebbv1.LedgerComparison
	group, ctx := errgroup.WithContext(ctx)
	export, download := io.Pipe()
	group.Go(func() error {
		_, err := r.export(ctx, download)
		return download.CloseWithError(err)
	})
	group.Go(func() (err error) {
		defer export.Close()
		v, err = audit.Verify(ctx, export, kept)
		return err
	})
	group.Go(func() (err error) {
		if ledger, err = r.CompareLedger(ctx, &ebbv1.CompareLedgerRequest{}); err != nil {
			ledger = &ebbv1.LedgerComparison{
				Findings: []*ebbv1.Finding{{Message: "the ledger could not be compared: " + bus.Message(err)}},
			}
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	v.Findings, ledger.Findings = append(v.Findings, ledger.GetFindings()...), nil
	v.Ledger, v.Sound = ledger, len(v.GetFindings()) == 0
	return v, nil
}

func (r *remote) printVerification(v *ebbv1.Verification) error {
	if err := r.print(v, func(w io.Writer) error { return show.Verification(w, v) }); err != nil || v.GetSound() {
		return err
	}
	return exitCode(exitFailure)
}
