package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

func submitCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "submit [flags] {-- COMMAND... | SCRIPT [ARG...] | -f FILE}",
		Short: "Submit a job, and print its contract: its size, class and limits",
		Example: `  ebb submit --gpus 8 --time 4h -- python train.py
  ebb submit --class spot --guarantee 2h --gpus 16 -- ./sweep.sh
  ebb submit -f job.yaml
  ebb submit train.sbatch --epochs 3
  ebb wait "$(ebb submit -q -- nvidia-smi)"`,
	}
	submission, quiet := addSubmission(command), false
	request := submission.request
	command.Flags().BoolVar(&request.DryRun, "dry-run", false,
		"print the contract, the expected start, the jobs that would be evicted and the price, but do not submit")
	command.Flags().BoolVarP(&quiet, "quiet", "q", false, "print only the job's id")
	command.MarkFlagsMutuallyExclusive("dry-run", "quiet")

	return onCluster(command, func(ctx context.Context, r *remote, args []string) error {
		if err := submission.gather(args); err != nil {
			return err
		}
		job, err := submission.send(ctx, r)
		if err != nil {
			return err
		}
		if quiet {
			_, err := fmt.Println(job.GetId())
			return err
		}
		return r.print(job, func(w io.Writer) error { return show.Contract(w, job, request, time.Now()) })
	})
}
