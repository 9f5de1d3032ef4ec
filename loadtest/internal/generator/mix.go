package generator

import (
	"math/rand/v2"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/ebb-scheduler/ebb/loadtest/internal/program"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

const (
	jobName = "loadtest"
	// notice is short, so that evictions and lost nodes play out within a run.
	notice = time.Second
	// longestRun cuts off the tail of run times, as a multiple of their mean.
	longestRun = 4
)

// A size is how many workers a job has, and the thousandths of a GPU that each takes.
type size struct {
	workers uint32
	gpus    int
}

// sizes are equally likely. The last is a gang of two whole nodes.
var sizes = []size{
	{1, 250},
	{1, 500},
	{1, 1000},
	{1, 1000},
	{1, 1000},
	{1, 1000},
	{1, 2000},
	{2, 1000},
	{1, 4000},
	{1, 8000},
	{2, 8000},
}

// A Mix says which jobs arrive. Each entry of a list is equally likely, so repeat one to weigh it.
type Mix struct {
	Classes []ebbv1.Class
	// Budgets, left out, is the submitter's own.
	Budgets []string
	// RunTime is the mean of an exponential distribution.
	RunTime time.Duration
}

func (m Mix) draw(r *rand.Rand) *ebbv1.SubmitJobRequest {
	size, runTime := pick(r, sizes), time.Duration(min(r.ExpFloat64(), longestRun)*float64(m.RunTime))
	job := Job(size.gpus, runTime)
	job.Workers, job.Class = &size.workers, pick(r, m.Classes)
	if len(m.Budgets) > 0 {
		job.Budget = pick(r, m.Budgets)
	}
	if job.GetClass() == ebbv1.Class_CLASS_BUDGETED {
		job.MinRuntime = durationpb.New(max(time.Second, m.RunTime.Truncate(time.Second)))
	}
	return job
}

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

// Job returns a request for one worker on a simulated node, with that many thousandths of a GPU.
func Job(gpus int, runTime time.Duration) *ebbv1.SubmitJobRequest {
	return &ebbv1.SubmitJobRequest{
		Name:          jobName,
		GpuModel:      program.Pool,
		GpusPerWorker: new(float64(gpus) / program.WholeGPU),
		Notice:        durationpb.New(notice),
		Command:       program.Program{Share: min(gpus, program.WholeGPU), RunTime: runTime}.Command(),
	}
}
