//go:build !client

package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

func auditCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "audit",
		Short: "Verify the log, look back through it, and export it",
		Args:  takes(0, 0, "one of the commands that its help lists"),
		RunE:  func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(verifyCommand(), stateCommand(), storyCommand(), whatIfCommand(), exportCommand(),
		restoreCommand(), rebuildLedgerCommand())
	return command
}

func rebuildLedgerCommand() *cobra.Command {
	return onCluster(&cobra.Command{
		Use:   "rebuild-ledger",
		Short: "Empty the ledger, and fill it again from the log",
		Long: `Empty the ledger's tables in ClickHouse, and wait until they have been filled again from the log.
Jobs run meanwhile; reports and forecasts wait. If this command is interrupted, the cluster carries on with it.`,
		Example: "  ebb audit rebuild-ledger",
		Args:    noArguments,
	}, func(ctx context.Context, r *remote, _ []string) error {
		rebuilt, err := r.RebuildLedger(ctx, &ebbv1.RebuildLedgerRequest{})
		if err != nil {
			return err
		}
		return r.print(rebuilt, func(w io.Writer) error {
			_, err := fmt.Fprintf(w, "The ledger has been rebuilt through commit %d.\n", rebuilt.GetPosition())
			return err
		})
	})
}
