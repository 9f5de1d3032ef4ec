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
		Short: "From inside a job, report a checkpoint or that it is working",
		Long: `From inside a job, report a checkpoint or that it is working. Ebb goes by these reports when it
chooses whom to evict. They need no token, and never wait for the cluster.

To touch "$EBB_CHECKPOINT_FILE" or "$EBB_WORKING_FILE" does the same.`,
		Example: `  "$EBB_BIN" report working
  "$EBB_BIN" report checkpoint`,
		Args: noArguments,
		RunE: func(*cobra.Command, []string) error {
			return refusal.Invalid.Errorf("say what to report: checkpoint or working")
		},
	}
	command.AddCommand(
		touchCommand("checkpoint", "Say that the job has just saved its progress", work.CheckpointVariable),
		touchCommand("working", "Say that the job has loaded what it needs, and is making progress",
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
