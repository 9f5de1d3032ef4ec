package codec

import (
	"errors"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// DecodeRequest returns what a user asks for. It refuses numbers that Ebb's units cannot hold;
// whether the rest makes sense is for placement to say.
func DecodeRequest(user string, r *ebbv1.SubmitJobRequest) (work.Request, error) {
	var problem error
	request := work.Request{
		ID:         r.GetRequestId(),
		User:       user,
		Budget:     r.GetBudget(),
		Class:      work.Class(r.GetClass()),
		TotalGPUs:  count(&problem, "gpus", r.Gpus, unit.GPUsOf),
		WorkerGPUs: count(&problem, "gpus_per_worker", r.GpusPerWorker, unit.GPUsOf),
		CPUs:       count(&problem, "cpus", r.Cpus, unit.CPUsOf),
		NVLink:     r.GetNvlink(),
		MinRuntime: span(&problem, "min_runtime", r.GetMinRuntime()),
		Guarantee:  span(&problem, "guarantee", r.GetGuarantee()),
		Notice:     span(&problem, "notice", r.GetNotice()),
		Signal:     work.Signal(strings.TrimPrefix(strings.ToUpper(r.GetSignal()), "SIG")),
		NoRequeue:  r.GetNoRequeue(),
		Priority:   int(r.GetPriority()),
		Name:       r.GetName(),
		Command:    r.GetCommand(),
		WorkingDir: r.GetWorkingDir(),
		Output:     work.OutputPattern(r.GetOutput()),
		Image:      r.GetImage(),
		Terminal:   DecodeTerminalSize(r.GetTerminal()),
		Slurm:      DecodeSlurm(r.GetSlurm()),
		SlurmSize:  slurmSize(&problem, r),
	}
	request.Constraints = constraints(&problem, r)
	if limit := span(&problem, "time_limit", r.GetTimeLimit()); limit != nil {
		request.TimeLimit = *limit
	}
	if estimate := span(&problem, "estimate", r.GetEstimate()); estimate != nil {
		request.Estimate = *estimate
	}
	request.Paused, request.Retry.Times = r.GetHold(), int(r.GetRetries())
	if backoff := span(&problem, "retry_backoff", r.GetRetryBackoff()); backoff != nil {
		request.Retry.Backoff = *backoff
	}
	request.Singleton, request.Workspace = r.GetSingleton(), r.GetWorkspace()
	request.Notify, problem = DecodeNotify(r.GetNotify()), errors.Join(problem, CheckNotify(r.GetNotify()))
	request.BeginAt, request.BeginAfter = begin(&problem, r)
	if r.GetArray() != "" {
		var err error
		if request.Array, err = work.ParseArray(r.GetArray()); err != nil {
			problem = errors.Join(problem, refusal.Invalid.Errorf("array is %.40q, %v", r.GetArray(), err))
		}
	}
	if r.Workers != nil {
		request.Workers = new(int(r.GetWorkers()))
	}
	if r.MinWorkers != nil {
		request.MinWorkers = new(int(r.GetMinWorkers()))
	}
	if r.MemoryBytes != nil {
		request.Memory = new(unit.Bytes(r.GetMemoryBytes()))
		if *request.Memory < 0 || *request.Memory > unit.MaxBytes {
			problem = errors.Join(problem,
				refusal.Invalid.Errorf("memory_bytes is %d, expected 0 to %s", r.GetMemoryBytes(), unit.MaxBytes))
		}
	}
	if ebbv1.Class_name[int32(r.GetClass())] == "" {
		problem = errors.Join(problem,
			refusal.Invalid.Errorf("class is %d, expected CLASS_HP, CLASS_BUDGETED, CLASS_SPOT or CLASS_UNALLOCATED",
				r.GetClass()))
	}
	return request, problem
}

func begin(problem *error, r *ebbv1.SubmitJobRequest) (at time.Time, after time.Duration) {
	switch given := r.GetBeginTime(); {
	case given == nil:
	case r.GetBeginAfter() != nil:
		*problem = errors.Join(*problem,
			refusal.Invalid.Errorf("begin_time and begin_after are both given, expected one of them"))
	case !given.IsValid():
		*problem = errors.Join(*problem, refusal.Invalid.Errorf("begin_time is not a valid time"))
	default:
		at = given.AsTime()
	}
	if delay := span(problem, "begin_after", r.GetBeginAfter()); delay != nil {
		after = *delay
	}
	return at, after
}

func count[T any](problem *error, name string, field *float64, convert func(float64) (T, bool)) *T {
	if field == nil {
		return nil
	}
	value, ok := convert(*field)
	if !ok {
		*problem = errors.Join(*problem,
			refusal.Invalid.Errorf("%s is %v, expected 0, or a number from 0.001 to 1000000000", name, *field))
	}
	return &value
}

func span(problem *error, name string, field *durationpb.Duration) *time.Duration {
	if field == nil {
		return nil
	}
	d := field.AsDuration()
	if d < 0 || d > unit.MaxDuration {
		*problem = errors.Join(*problem,
			refusal.Invalid.Errorf("%s is %ds, expected 0s to %s",
				name, field.GetSeconds(), unit.FormatDuration(unit.MaxDuration)))
	}
	return &d
}

// EncodeWorkerReport returns the protobuf form of a report.
func EncodeWorkerReport(r work.WorkerReport) *ebbv1.WorkerReport {
	return &ebbv1.WorkerReport{
		Attempt:   EncodeAttemptID(r.Attempt),
		Worker:    uint32(r.Rank),
		StartTime: EncodeTime(r.StartedAt),
		Exit:      ebbv1.Exit(r.Exit),
		ExitTime:  EncodeTime(r.ExitedAt),
		ExitCode:  int32(r.ExitCode),
		Detail:    r.Detail,

		CheckpointTime: EncodeTime(r.CheckpointedAt),
		WorkingTime:    EncodeTime(r.WorkingAt),
		Frozen:         durationpb.New(r.Frozen),
		ThawTime:       EncodeTime(r.ThawedAt),

		InEpilog: r.InEpilog, NodeAtFault: r.NodeAtFault, HookFailure: r.HookFailure,
	}
}

// maxDetail bounds what a node can have written into the log about one worker.
const maxDetail = 512

// DecodeDetail cuts a node's text to what the log takes.
func DecodeDetail(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), maxDetail)], "")
}

// DecodeWorkerReports returns a node's reports with their times moved to the clock of the reader.
// The report's time in transit makes them a little late, and never early.
func DecodeWorkerReports(report *ebbv1.NodeReport, now time.Time) []work.WorkerReport {
	offset := now.Sub(report.GetSendTime().AsTime())
	shift := func(t time.Time) time.Time {
		if t.IsZero() {
			return t
		}
		return t.Add(offset)
	}
	return Each(report.GetWorkers(), func(r *ebbv1.WorkerReport) work.WorkerReport {
		return work.WorkerReport{
			WorkerID:  work.WorkerID{Attempt: DecodeAttemptID(r.GetAttempt()), Rank: int(r.GetWorker())},
			StartedAt: shift(DecodeTime(r.GetStartTime())),
			Exit:      work.Exit(r.GetExit()),
			ExitedAt:  shift(DecodeTime(r.GetExitTime())),
			ExitCode:  work.ExitCode(r.GetExitCode()),
			Detail:    DecodeDetail(r.GetDetail()),
			Progress: work.Progress{
				CheckpointedAt: shift(DecodeTime(r.GetCheckpointTime())),
				WorkingAt:      shift(DecodeTime(r.GetWorkingTime())),
			},
			Freeze: work.Freeze{Frozen: r.GetFrozen().AsDuration(), ThawedAt: shift(DecodeTime(r.GetThawTime()))},
			Quiet:  quietFor(r.GetGpuUse()),

			InEpilog: r.GetInEpilog(), NodeAtFault: r.GetNodeAtFault(), HookFailure: DecodeDetail(r.GetHookFailure()),
		}
	})
}

func quietFor(use *ebbv1.GpuUse) *time.Duration {
	if use == nil {
		return nil
	}
	return new(use.GetQuietDuration().AsDuration())
}
