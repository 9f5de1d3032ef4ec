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
		Short: "Verify, inspect and export the event log",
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
		Short: "Rebuild the ledger from the event log",
		Long: `Empty the ledger's tables in ClickHouse, and wait until they have been rebuilt from the event log. Jobs
keep running during the rebuild, but reports and forecasts wait for it. If you interrupt this command,
the cluster still finishes the rebuild.`,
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
