package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

func reportCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "report",
		Short: "From inside a job, report a checkpoint or the start of useful work",
		Long: `From inside a job, report that the job has saved a checkpoint, or has started useful work. Ebb uses
these reports when it chooses which job to evict. Reporting needs no token, and never waits for the
cluster.

You can also report by touching the file "$EBB_CHECKPOINT_FILE" or "$EBB_WORKING_FILE".`,
		Example: `  "$EBB_BIN" report working
  "$EBB_BIN" report checkpoint`,
		Args: noArguments,
		RunE: func(*cobra.Command, []string) error {
			return refusal.Invalid.Errorf("say what to report: checkpoint or working")
		},
	}
	command.AddCommand(
		touchCommand("checkpoint", "Report that the job has just saved a checkpoint", work.CheckpointVariable),
		touchCommand("working", "Report that the job has finished loading and is making progress",
			work.WorkingVariable),
	)
	return command
}

func touchCommand(name, short, variable string) *cobra.Command {
	return &cobra.Command{
		Use:     name,
		Short:   short,
		Example: `  "$EBB_BIN" report ` + name,
		Args:    noArguments,
		RunE: func(*cobra.Command, []string) error {
			path := os.Getenv(variable)
			if path == "" {
				return refusal.Invalid.Errorf("%s is not set; 'ebb report' works only inside a job", variable)
			}
			if err := os.WriteFile(path, []byte(name+"\n"), 0o600); err != nil { //nolint:gosec // the job's own file
				// The path stays out of the job's output, which others may read.
				return fmt.Errorf("%s cannot be written; the attempt may have ended: %w", variable, errors.Unwrap(err))
			}
			return nil
		},
	}
}
