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
		"the `PATH` of the budget that pays (default the one that you are a member of)")
	flags.Var(jobClasses.one(&r.Class, "CLASS", ""), "class", "hp, budgeted, spot or unallocated (default budgeted)")
	flags.Var(value(&r.Gpus, "N", "", given(parseCount)), "gpus",
		"GPUs in all; may be a fraction or 0, and is split if no node holds it")
	flags.Var(value(&r.GpusPerWorker, "N", "", given(parseCount)), "gpus-per-worker",
		"GPUs for each worker (default 1)")
	flags.Var(workersFlag(r), "workers",
		"workers, which start together or not at all; with a range such as 4-16, as many as fit")
	addPlacementFlags(flags, r)
	addSweepFlags(flags, r)
	flags.Var(value(&r.Cpus, "N", "", given(parseCount)), "cpus",
		"CPUs for each worker (default its GPUs' share of the node)")
	flags.Var(value(&r.MemoryBytes, "SIZE", "", given(bytes)), "memory",
		"memory for each worker, such as 64G (default likewise)")
	flags.Var(value(&r.TimeLimit, "DURATION", "", duration), "time",
		"the time limit of each attempt, such as 4h (default the budget's max_time)")
	flags.Var(value(&r.Estimate, "DURATION", "", duration), "estimate",
		"a guess at how long it runs; it ends nothing, and may get it into a gap sooner")
	flags.Var(value(&r.MinRuntime, "DURATION", "", duration), "min-runtime",
		"how long a budgeted job is protected (default its time limit, or the cap)")
	flags.Var(value(&r.Guarantee, "DURATION", "", duration), "guarantee",
		"how long a spot job is guaranteed (default the shortest on offer)")
	flags.Var(value(&r.Notice, "DURATION", "", duration), "notice",
		"the time between the signal and SIGKILL (default the cluster's)")
	flags.Var(value(&r.Priority, "N", "", parsePriority), "priority",
		"from -1000 to 1000; it orders only your own jobs, the highest first")
	flags.StringVar(&r.Signal, "signal", "", "the `SIGNAL` that gives notice (default TERM)")
	flags.BoolVar(&r.NoRequeue, "no-requeue", false, "end the job when it is evicted or its node is lost")
	flags.StringVar(&r.Name, "name", "", "a `NAME` to show in lists")
	flags.Var(value(&r.Notify, "OCCASIONS", "", parseNotify), "notify",
		"when to send you email, such as ended,evicted, or never (default as ebb notify shows)")
	flags.StringVar(&r.Image, "image", "", "the container `IMAGE` to run in (default none: on the node itself)")
	flags.StringVar(&r.WorkingDir, "chdir", "", "the `DIR` on the node to run in (default this one)")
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
