package cli

import (
	"context"
	"io"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

// updateFields gives the field that each flag of ebb update changes.
var updateFields = map[string]work.Field{
	"name": work.FieldName, "priority": work.FieldPriority, "time": work.FieldTimeLimit, "estimate": work.FieldEstimate,
	"budget": work.FieldBudget, "class": work.FieldClass, "min-runtime": work.FieldMinRuntime,
	"guarantee": work.FieldGuarantee,
	"gpus":      work.FieldTotalGPUs, "gpus-per-worker": work.FieldWorkerGPUs, "workers": work.FieldWorkers,
	"cpus": work.FieldCPUs, "memory": work.FieldMemory,
	"after": work.FieldDependencies, "after-any": work.FieldDependencies, "after-failure": work.FieldDependencies,
	"after-start":     work.FieldDependencies,
	"no-dependencies": work.FieldDependencies, "array-limit": work.FieldArrayLimit,
}

func updateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "update ID [flags]",
		Short: "Change a job or an array, and print its new contract",
		Long: `Change a job or an array, and print its new contract. Only the settings that you give as flags change.
The --after flags replace all of the job's dependencies.`,
		Example: `  ebb update 17 --time 8h --priority 10
  ebb update 17 --class spot --gpus 4
  ebb update 20 --array-limit 50`,
		Args: oneJob,
	}
	to, submit, arrayLimit, flags := &ebbv1.SubmitJobRequest{}, &cobra.Command{}, uint32(0), command.Flags()
	addJobFlags(submit, to)
	submit.Flags().VisitAll(func(f *pflag.Flag) {
		if updateFields[f.Name] != "" {
			f.Usage, _, _ = strings.Cut(f.Usage, " (default")
			flags.AddFlag(f)
		}
	})
	flags.Var(value(&arrayLimit, "N", "", whole[uint32](0, math.MaxInt32)), "array-limit",
		"how many of an array's jobs may run at once; 0 means no limit")
	flags.Bool("no-dependencies", false, "remove all of the job's dependencies")

	return onCluster(command, func(ctx context.Context, r *remote, args []string) error {
		mask := &fieldmaskpb.FieldMask{}
		flags.Visit(func(f *pflag.Flag) {
			if field := updateFields[f.Name]; field != "" {
				mask.Paths = append(mask.Paths, string(field))
			}
		})
		if to.GetMinWorkers() < to.GetWorkers() {
			mask.Paths = append(mask.Paths, string(work.FieldMinWorkers))
		}
		job, err := r.UpdateJob(ctx, &ebbv1.UpdateJobRequest{
			Id: args[0], UpdateMask: mask, ArrayLimit: arrayLimit, Dependencies: to.GetDependencies(),
			Name: to.GetName(), Priority: to.GetPriority(), TimeLimit: to.GetTimeLimit(), Estimate: to.GetEstimate(),
			Budget: to.GetBudget(), Class: to.GetClass(), MinRuntime: to.GetMinRuntime(), Guarantee: to.GetGuarantee(),
			Gpus: to.Gpus, GpusPerWorker: to.GpusPerWorker, Workers: to.Workers, MinWorkers: to.MinWorkers,
			Cpus: to.Cpus, MemoryBytes: to.MemoryBytes,
		})
		if err != nil {
			return err
		}
		return r.print(job, func(w io.Writer) error { return show.Job(w, job, time.Now()) })
	})
}
