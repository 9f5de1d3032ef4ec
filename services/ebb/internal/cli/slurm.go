package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm"
)

func slurmCommand() *cobra.Command {
	install := &cobra.Command{
		Use:   "install DIR",
		Short: "Install sbatch, srun, squeue and the other Slurm commands in a directory",
		Long: `Create DIR, and install sbatch, srun, salloc, squeue, scancel, sinfo, sacct, scontrol and sbcast in it.
Each command is a link to this program, so upgrading ebb also upgrades them. They find the cluster in
the same way as other ebb commands.`,
		Example: "  ebb slurm install /opt/ebb/slurm",
		Args:    takes(1, 1, "the directory to put the commands in"),
		RunE: func(_ *cobra.Command, args []string) error {
			program, err := os.Executable()
			if err != nil {
				return err
			}
			if err := slurm.Install(args[0], program); err != nil {
				return err
			}
			fmt.Fprintf(os.Stderr, "Slurm's commands are in %s. Add that directory to your PATH.\n", args[0])
			return nil
		},
	}
	return parent("slurm", "Provide Slurm's commands for existing scripts and tools", install)
}
