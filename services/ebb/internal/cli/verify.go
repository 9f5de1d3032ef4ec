//go:build !client

package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
	"github.com/ebb-scheduler/ebb/services/internal/verify/audit"
)

func verifyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "verify",
		Short: "Verify the event log, and check that the ledger matches it",
		Long: `Check the event log's hash chains and invariants, recompute every charge, and compare every row of the
ledger with the log. The log is downloaded and checked on this machine. The role billing may not read
the log, so for that role the gateway does the check.

The command prints the log's heads (positions and hashes). Store them outside the cluster, and pass them
to --head later. That is the only way to prove that the log was not rewritten or truncated.`,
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
	command.Flags().Func("head", "a `POSITION:HASH` that you saved earlier, which the log must match; may be repeated",
		func(text string) error {
			head, err := audit.ParseHead(text)
			kept = append(kept, head)
			return err
		})
	return &kept
}

// verify checks the log while the cluster compares its ledger.
func (r *remote) verify(ctx context.Context, kept []events.Mark) (*ebbv1.Verification, error) {
	var v *ebbv1.Verification
	var ledger *ebbv1.LedgerComparison
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		v, err = r.verifyLog(ctx, kept)
		return err
	})
	group.Go(func() (err error) {
		if ledger, err = r.CompareLedger(ctx, &ebbv1.CompareLedgerRequest{}); err != nil {
			ledger = &ebbv1.LedgerComparison{
				Findings: []*ebbv1.Finding{{Message: "the ledger could not be compared: " + codec.ErrorText(err)}},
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

// verifyLog checks the log here as it arrives, if the caller may read it.
func (r *remote) verifyLog(ctx context.Context, kept []events.Mark) (v *ebbv1.Verification, _ error) {
	identity, err := r.GetIdentity(ctx, &ebbv1.GetIdentityRequest{})
	if err != nil {
		return nil, err
	}
	if identity.GetToken().GetRole() == ebbv1.Role_ROLE_BILLING {
		heads := codec.Each(kept, func(m events.Mark) string { return fmt.Sprintf("%d:%x", m.Position, m.Hash) })
		return r.VerifyLog(ctx, &ebbv1.VerifyLogRequest{Heads: heads})
	}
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
	err = group.Wait()
	return v, err
}

func (r *remote) printVerification(v *ebbv1.Verification) error {
	if err := r.print(v, func(w io.Writer) error { return show.Verification(w, v) }); err != nil || v.GetSound() {
		return err
	}
	return exitCode(exitFailure)
}
