package view

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tidwall/btree"
	"google.golang.org/protobuf/types/known/durationpb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// JobRecords folds the events of jobs into the jobs as the API shows them. The same fold serves
// recent jobs from the log and old ones from the ledger. The zero value is empty.
type JobRecords struct {
	byID   btree.Map[work.JobID, *jobRecord]
	arrays map[work.JobID]*array // each as long as any of its jobs is held
}

// Ended reports whether a job in that state has ended. Only one that has failed can run again.
func Ended(state ebbv1.State) bool { return state >= ebbv1.State_STATE_SUCCEEDED }

// Apply folds one event. Those of a job that it does not hold are passed over.
func (s *JobRecords) Apply(at time.Time, e event.Event) error {
	switch e := e.(type) {
	case event.JobSubmitted:
		s.begin(at, e)
		return nil
	case event.DependenciesSet:
		s.setDependencies(e)
		return nil
	case event.ArrayLimitSet:
		if a := s.arrays[e.Job]; a != nil {
			a.Limit = e.Limit
		}
		return nil
	}
	record, ok := s.byID.Get(event.JobOf(e))
	if !ok {
		return nil
	}
	job := record.job()
	record.array.count(job, -1)
	defer record.array.count(job, +1)
	defer record.store(job)

	switch e := e.(type) {
	case event.AttemptPlaced:
		job.State, job.Reason = ebbv1.State_STATE_STARTING, ""
		job.MinRuntime = cmp.Or(codec.EncodeDuration(e.MinRuntime), job.GetMinRuntime())
		job.Attempts = append(job.Attempts,
			&ebbv1.Attempt{
				Number: uint32(e.Attempt.Number), Workers: codec.Each(e.Slots, worker), PlaceTime: codec.EncodeTime(at),
				Debug: e.Debug,
			})
	case event.JobPaused:
		job.HeldBy = e.Actor
	case event.JobResumed:
		job.HeldBy = ""
	case event.JobBackedOff:
		if e.Retry {
			job.RetriesLeft--
		}
	case event.JobReopened:
		job.State, job.Reason, job.ExitCode, job.EndTime = ebbv1.State_STATE_QUEUED, "", nil, nil
		job.RetriesLeft = job.GetRetries()
	case event.JobUpdated:
		record.update(job, at, e)
	case event.ChargePosted: // it may be of an earlier attempt
	case event.AttemptRated:
		if e.Attempt.Number < 1 || e.Attempt.Number > len(job.GetAttempts()) {
			return fmt.Errorf("there is no attempt %s to rate", e.Attempt)
		}
		a := job.Attempts[e.Attempt.Number-1]
		a.ChargeMicros, a.Currency, a.SamplePrice, a.Waiver = new(int64(e.Amount)), e.Currency, e.Sample,
			ebbv1.Waiver(e.Waiver)
	case event.JobEnded:
		job.HeldBy = ""
		job.State, job.Reason, job.ExitCode, job.EndTime = ebbv1.State(e.Ending), e.Reason,
			codec.EncodeExitCode(e.ExitCode), codec.EncodeTime(at)
	default:
		if n := len(job.GetAttempts()); n > 0 {
			advance(job, job.Attempts[n-1], at, e)
		}
	}
	return nil
}

func (s *JobRecords) begin(at time.Time, e event.JobSubmitted) {
	a := s.arrayFor(e)
	if a != nil {
		e.Spec = a.spec
	}
	job := contract(e.Spec)
	job.Id, job.Number, job.ArrayPlace = e.Place.Name(e.Job), uint64(e.Job), codec.EncodeArrayPlace(e.Place)
	job.State, job.SubmitTime, job.Dependencies = ebbv1.State_STATE_QUEUED, codec.EncodeTime(at),
		codec.Each(e.Dependencies, dependency)
	record := &jobRecord{array: a}
	record.owner.Budget, record.owner.User = e.Spec.Budget, e.Spec.User
	s.byID.Set(e.Job, record)
	if a != nil {
		if a.last != nil && a.last.unpacked != nil { // the lists may be long, so an array's jobs share them
			job.Nodes, job.ExcludeNodes = a.last.unpacked.GetNodes(), a.last.unpacked.GetExcludeNodes()
		}
		a.last = record
		a.count(job, +1)
	}
	record.store(job)
}

func (s *JobRecords) forget(id work.JobID) {
	if record, ok := s.byID.Delete(id); ok && record.array != nil {
		record.array.recorded--
		if record.array.recorded == 0 {
			delete(s.arrays, record.array.id)
		}
	}
}

func (s *JobRecords) setDependencies(e event.DependenciesSet) {
	if a := s.arrays[e.Job]; a != nil {
		a.dependencies = e.Dependencies
	} else if record, ok := s.byID.Get(e.Job); ok {
		job := record.job()
		job.Dependencies = codec.Each(e.Dependencies, dependency)
		record.store(job)
	}
}

func (r *jobRecord) update(job *ebbv1.Job, at time.Time, e event.JobUpdated) {
	to := contract(e.Spec)
	job.Name, job.Priority, job.TimeLimit, job.Estimate = to.GetName(), to.GetPriority(), to.GetTimeLimit(),
		to.GetEstimate()
	job.Class, job.ChargesBudget, job.Guarantee = to.GetClass(), to.GetChargesBudget(), to.GetGuarantee()
	if job.GetState() == ebbv1.State_STATE_QUEUED { // an attempt keeps what it has been given
		job.MinRuntime, job.RequestedMinRuntime = to.GetMinRuntime(), to.GetMinRuntime()
	}
	job.Workers, job.MinWorkers, job.GpusPerWorker, job.Cpus, job.MemoryBytes = to.GetWorkers(), to.GetMinWorkers(),
		to.GetGpusPerWorker(), to.Cpus, to.MemoryBytes
	job.Gpus = to.GetGpus()
	if e.Spec.Notice > 0 {
		job.Notice = to.GetNotice()
	}
	if e.Spec.Budget != r.owner.Budget {
		r.owner.Moves = append(r.owner.Moves,
			authz.Move{From: r.owner.Budget, At: at, Attempts: len(job.GetAttempts())})
		r.owner.Budget = e.Spec.Budget
	}
}

func dependency(d work.Dependency) *ebbv1.Dependency {
	return &ebbv1.Dependency{JobId: d.Name, Condition: ebbv1.Condition(d.Until)}
}

func advance(job *ebbv1.Job, a *ebbv1.Attempt, at time.Time, e event.Event) {
	switch e := e.(type) {
	case event.AttemptStarted:
		a.StartTime = codec.EncodeTime(e.At)
		if job.GetState() == ebbv1.State_STATE_STARTING {
			job.State = ebbv1.State_STATE_RUNNING
		}
	case event.AttemptCheckpointed:
		a.CheckpointTime = codec.EncodeTime(e.At)
	case event.AttemptInterrupted:
		a.Interrupted = durationpb.New(a.GetInterrupted().AsDuration() + e.Duration)
	case event.AttemptBeganWork:
		a.Restart = durationpb.New(e.Restart)
	case event.IdlenessChanged:
		a.Idleness, a.IdleDeadlineTime = ebbv1.Idleness(e.Idleness), codec.EncodeTime(e.Deadline)
	case event.AttemptEvicted:
		job.State, job.Reason = ebbv1.State_STATE_STOPPING, e.Reason
		a.NoticeTime, a.EvictionCause, a.Refunded = codec.EncodeTime(at), ebbv1.Cause(e.Cause), e.Refunded
		if e.For != 0 {
			a.EvictedFor = e.For.String()
		}
	case event.AttemptStopOrdered:
		job.State, job.Reason = ebbv1.State_STATE_STOPPING, e.Reason
	case event.AttemptEnded:
		job.State, job.Reason, job.MinRuntime = ebbv1.State_STATE_QUEUED, "", job.GetRequestedMinRuntime()
		a.LostWork = codec.EncodeLoss(e.LostWork)
		a.Outcome, a.Reason, a.ExitCode = ebbv1.Outcome(e.Outcome), e.Reason, codec.EncodeExitCode(e.ExitCode)
		a.NoticeTime, a.EndTime = codec.EncodeTime(e.NoticeAt), codec.EncodeTime(e.EndedAt)
		if e.Outcome != work.Evicted {
			a.EvictedFor, a.EvictionCause = "", ebbv1.Cause_CAUSE_UNSPECIFIED
		}
	}
}

func contract(spec work.Spec) *ebbv1.Job {
	job := &ebbv1.Job{
		Name:          spec.Name,
		User:          spec.User,
		Class:         ebbv1.Class(spec.Class),
		ChargesBudget: spec.Class.Owner(),
		Priority:      int32(spec.Priority),
		Workers:       uint32(max(spec.Workers, spec.MaxWorkers)),
		MinWorkers:    uint32(spec.Workers),
		GpusPerWorker: spec.Worker.GPUs.Float(),
		Gpus:          spec.GPUsWith(max(spec.Workers, spec.MaxWorkers)).Float(),
		Spread:        spec.Spread,
		Nodes:         spec.Allowed.Names(),
		ExcludeNodes:  spec.Excluded.Names(),
		BeginTime:     codec.EncodeTime(spec.BeginAt),
		Singleton:     spec.Singleton,
		Reservation:   string(spec.Reservation),
		GpuModels:     spec.Models.Names(),
		NodeLabels:    codec.EncodeLabels(spec.Labels),
		Within:        ebbv1.Topology(spec.Within),
		Prefer:        ebbv1.Topology(spec.Prefer),
		Nvlink:        spec.Worker.NVLink,
		TimeLimit:     codec.EncodeDuration(spec.TimeLimit),
		Estimate:      codec.EncodeDuration(spec.Estimate),
		Guarantee:     codec.EncodeDuration(spec.Guarantee()),
		Notice:        durationpb.New(spec.Notice),
		Signal:        string(spec.Signal),
		NoRequeue:     !spec.Requeue,
		Command:       spec.Command,
		WorkingDir:    spec.WorkingDir,
		Output:        string(spec.Output),
		EnvNames:      spec.Environment.Names,
		Image:         string(spec.Image),
		Retries:       uint32(spec.Retry.Times),
		RetriesLeft:   uint32(spec.Retry.Times),
		RetryBackoff:  codec.EncodeDuration(spec.Retry.Backoff),
		Interactive:   spec.Terminal.Exists(),
		Slurm:         codec.EncodeSlurm(spec.Slurm),
		Workload:      codec.EncodeWorkload(spec.Workload),
	}
	if spec.Workspace != nil {
		job.WorkspaceGpus = new(spec.Workspace.GPUs.Float())
	}
	if len(job.GetGpuModels()) == 1 {
		job.GpuModel = job.GetGpuModels()[0]
	}
	if spec.Class == work.Budgeted {
		job.MinRuntime, job.RequestedMinRuntime = durationpb.New(spec.Protection), durationpb.New(spec.Protection)
	}
	if spec.Worker.CPUs != work.NodeShare {
		job.Cpus = new(spec.Worker.CPUs.Float())
	}
	if spec.Worker.Memory != work.NodeShare {
		job.MemoryBytes = new(int64(spec.Worker.Memory))
	}
	return job
}

func worker(slot work.Slot) *ebbv1.Worker {
	return &ebbv1.Worker{
		Node:        string(slot.Node),
		Devices:     codec.EncodeDevices(slot.Devices),
		Cpus:        slot.CPUs.Float(),
		MemoryBytes: int64(slot.Memory),
	}
}
