package cli

import (
	"errors"
	"strconv"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

func addJobFlags(command *cobra.Command, r *ebbv1.SubmitJobRequest) {
	flags := command.Flags()
	duration := then(unit.ParseDuration, durationpb.New)
	bytes := then(unit.ParseBytes, func(b unit.Bytes) int64 { return int64(b) })
	flags.StringVar(&r.Budget, "budget", "",
		"the `PATH` of the budget that pays (default the budget that you are a member of)")
	flags.Var(jobClasses.one(&r.Class, "CLASS", ""), "class", "budgeted (fair share), hp (high priority), "+
		"spot (borrows idle GPUs for a guaranteed time) or unallocated (no guarantee) (default budgeted)")
	flags.Var(value(&r.Gpus, "N", "", given(parseCount)), "gpus",
		"total GPUs; may be a fraction or 0; split into workers if no single node has enough")
	flags.Var(value(&r.GpusPerWorker, "N", "", given(parseCount)), "gpus-per-worker",
		"GPUs for each worker (default 1)")
	flags.Var(workersFlag(r), "workers",
		"the number of workers, which all start together; a range such as 4-16 starts as many as fit")
	addPlacementFlags(flags, r)
	addSweepFlags(flags, r)
	flags.Var(value(&r.Cpus, "N", "", given(parseCount)), "cpus",
		"CPUs for each worker (default in proportion to its share of the node's GPUs)")
	flags.Var(value(&r.MemoryBytes, "SIZE", "", given(bytes)), "memory",
		"memory for each worker, such as 64G (default in proportion to its share of the node's GPUs)")
	flags.Var(value(&r.TimeLimit, "DURATION", "", duration), "time",
		"the time limit of each attempt, such as 4h (default the budget's max_time)")
	flags.Var(value(&r.Estimate, "DURATION", "", duration), "estimate",
		"the expected run time; it may help backfill start the job sooner, and never stops the job")
	flags.Var(value(&r.MinRuntime, "DURATION", "", duration), "min-runtime",
		"how long a budgeted job is protected from eviction (default its time limit, up to the cluster's maximum)")
	flags.Var(value(&r.Guarantee, "DURATION", "", duration), "guarantee",
		"the guaranteed run time of a spot job (default the shortest that the cluster offers)")
	flags.Var(value(&r.Notice, "DURATION", "", duration), "notice",
		"the time between the stop signal and SIGKILL (default the cluster's setting)")
	flags.Var(value(&r.Priority, "N", "", parsePriority), "priority",
		"the order among your own jobs, from -1000 to 1000; the highest goes first")
	flags.StringVar(&r.Signal, "signal", "", "the `SIGNAL` that tells the job to stop (default TERM)")
	flags.BoolVar(&r.NoRequeue, "no-requeue", false,
		"end the job instead of requeuing it when it is evicted or its node is lost")
	flags.StringVar(&r.Name, "name", "", "a `NAME` to show in lists")
	flags.Var(value(&r.Notify, "OCCASIONS", "", parseNotify), "notify",
		"when to send you email, such as ended,evicted, or never (default as ebb notify shows)")
	flags.StringVar(&r.Image, "image", "",
		"the container `IMAGE` to run in (default none: the job runs directly on the node)")
	flags.StringVar(&r.WorkingDir, "chdir", "", "the `DIR` on the node to run in (default the current directory)")
	flags.StringVar(&r.Output, "output", "", "also append the output to this `FILE` on the node, such as %x-%j.out")
	command.MarkFlagsMutuallyExclusive("gpus", "gpus-per-worker")
}

func parsePriority(text string) (int32, error) {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return 0, errors.New("expected a whole number from -1000 to 1000")
	}
	return int32(n), nil
}
