package codec

import (
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

func encodeJobEvent(e event.Event) *ebbv1.Event {
	switch e := e.(type) {
	case event.JobSubmitted:
		return &ebbv1.Event{Kind: &ebbv1.Event_JobSubmitted{JobSubmitted: &ebbv1.JobSubmitted{
			Job:       uint64(e.Job),
			Spec:      EncodeSpec(e.Spec),
			HomePool:  string(e.Home),
			RequestId: e.RequestID,
			Notify:    EncodeNotify(e.Notify),

			Array:        EncodeArrayPlace(e.Place),
			ArrayIndexes: string(e.Array.Indexes),
			ArrayLimit:   uint32(e.Array.Limit),
			Dependencies: Each(e.Dependencies, EncodeDependency),
			Deferred:     e.Deferred,
		}}}
	case event.JobCancelRequested:
		return &ebbv1.Event{Kind: &ebbv1.Event_JobCancelRequested{JobCancelRequested: &ebbv1.JobCancelRequested{
			Job: uint64(e.Job), Actor: e.Actor,
		}}}
	case event.JobBackedOff:
		return &ebbv1.Event{
			Kind: &ebbv1.Event_JobBackedOff{
				JobBackedOff: &ebbv1.JobBackedOff{Job: uint64(e.Job), UntilTime: EncodeTime(e.Until), Retry: e.Retry},
			},
		}
	case event.JobRequeued:
		return &ebbv1.Event{Kind: &ebbv1.Event_JobRequeued{JobRequeued: &ebbv1.JobRequeued{Job: uint64(e.Job)}}}
	case event.StartPlanned:
		return &ebbv1.Event{Kind: &ebbv1.Event_ReservationMade{ReservationMade: &ebbv1.ReservationMade{
			Job:       uint64(e.Job),
			Berths:    Each(e.KeptNodes, EncodeKeptNode),
			DueTime:   EncodeTime(e.DueAt),
			Displaces: Each(e.Displaces, EncodeAttemptID),
			Estimated: e.Estimated,
		}}}
	case event.EvictionDeferred:
		return &ebbv1.Event{Kind: &ebbv1.Event_EvictionDeferred{EvictionDeferred: &ebbv1.EvictionDeferred{
			Job: uint64(e.Job), EndTime: EncodeTime(e.Until), Victims: uint32(e.Victims),
		}}}
	case event.PlannedStartDropped:
		return &ebbv1.Event{
			Kind: &ebbv1.Event_ReservationDropped{
				ReservationDropped: &ebbv1.ReservationDropped{Job: uint64(e.Job), Reason: e.Reason},
			},
		}
	case event.JobEnded:
		return &ebbv1.Event{Kind: &ebbv1.Event_JobEnded{JobEnded: &ebbv1.JobEnded{
			Job:        uint64(e.Job),
			State:      ebbv1.State(e.Ending),
			ExitCode:   EncodeExitCode(e.ExitCode),
			Reason:     e.Reason,
			Reopenable: e.Reopenable,
		}}}
	}
	return nil
}

func decodeJobEvent(encoded *ebbv1.Event) event.Event {
	switch kind := encoded.GetKind().(type) {
	case *ebbv1.Event_JobSubmitted:
		e := kind.JobSubmitted
		return event.JobSubmitted{
			Job:       work.JobID(e.GetJob()),
			Spec:      DecodeSpec(e.GetSpec()),
			Home:      work.Pool(e.GetHomePool()),
			RequestID: e.GetRequestId(),
			Notify:    DecodeNotify(e.GetNotify()),

			Place:        DecodeArrayPlace(e.GetArray()),
			Array:        work.Array{Indexes: work.Indexes(e.GetArrayIndexes()), Limit: int(e.GetArrayLimit())},
			Dependencies: Each(e.GetDependencies(), DecodeDependency),
			Deferred:     e.GetDeferred(),
		}
	case *ebbv1.Event_JobCancelRequested:
		e := kind.JobCancelRequested
		return event.JobCancelRequested{Job: work.JobID(e.GetJob()), Actor: e.GetActor()}
	case *ebbv1.Event_JobBackedOff:
		e := kind.JobBackedOff
		return event.JobBackedOff{Job: work.JobID(e.GetJob()), Until: DecodeTime(e.GetUntilTime()), Retry: e.GetRetry()}
	case *ebbv1.Event_JobRequeued:
		e := kind.JobRequeued
		return event.JobRequeued{Job: work.JobID(e.GetJob())}
	case *ebbv1.Event_ReservationMade:
		e := kind.ReservationMade
		return event.StartPlanned{
			Job:       work.JobID(e.GetJob()),
			KeptNodes: Each(e.GetBerths(), DecodeKeptNode),
			DueAt:     DecodeTime(e.GetDueTime()),
			Displaces: Each(e.GetDisplaces(), DecodeAttemptID),
			Estimated: e.GetEstimated(),
		}
	case *ebbv1.Event_ReservationDropped:
		e := kind.ReservationDropped
		return event.PlannedStartDropped{Job: work.JobID(e.GetJob()), Reason: e.GetReason()}
	case *ebbv1.Event_EvictionDeferred:
		e := kind.EvictionDeferred
		return event.EvictionDeferred{
			Job: work.JobID(e.GetJob()), Until: DecodeTime(e.GetEndTime()), Victims: int(e.GetVictims()),
		}
	case *ebbv1.Event_JobEnded:
		e := kind.JobEnded
		return event.JobEnded{
			Job:        work.JobID(e.GetJob()),
			Ending:     work.Ending(e.GetState()),
			ExitCode:   restore(e.ExitCode, work.NoExitCode),
			Reason:     e.GetReason(),
			Reopenable: e.GetReopenable(),
		}
	}
	return nil
}

// EncodeKeptNode returns the protobuf form of a kept node.
func EncodeKeptNode(b work.KeptNode) *ebbv1.Berth {
	return &ebbv1.Berth{Node: string(b.Node), Workers: uint32(b.Workers)}
}

// DecodeKeptNode returns the plain form of a kept node.
func DecodeKeptNode(b *ebbv1.Berth) work.KeptNode {
	return work.KeptNode{Node: work.NodeName(b.GetNode()), Workers: int(b.GetWorkers())}
}

// EncodeSpec returns the protobuf form of a contract.
func EncodeSpec(s work.Spec) *ebbv1.JobSpec {
	return &ebbv1.JobSpec{
		Budget:      uint32(s.Budget),
		Class:       ebbv1.Class(s.Class),
		GpuModel:    string(s.Models),
		NodeLabels:  s.Labels.Pairs(),
		Within:      ebbv1.Topology(s.Within),
		Prefer:      ebbv1.Topology(s.Prefer),
		Nvlink:      s.Worker.NVLink,
		Workers:     uint32(s.Workers),
		MaxWorkers:  uint32(s.MaxWorkers),
		GpuMillis:   int64(s.Worker.GPUs),
		CpuMillis:   omit[int64](s.Worker.CPUs, unit.CPUs(work.NodeShare)),
		MemoryBytes: omit[int64](s.Worker.Memory, unit.Bytes(work.NodeShare)),
		Protection:  EncodeDuration(s.Protection),
		Name:        s.Name,
		User:        s.User,
		Priority:    int32(s.Priority),
		TimeLimit:   EncodeDuration(s.TimeLimit),
		Estimate:    EncodeDuration(s.Estimate),
		Notice:      EncodeDuration(s.Notice),
		Signal:      string(s.Signal),
		Requeue:     s.Requeue,
		Command:     s.Command,
		WorkingDir:  s.WorkingDir,
		Output:      string(s.Output),
		Environment: EncodeEnvironment(s.Environment),
		Image:       string(s.Image),
		Terminal:    EncodeTerminalSize(s.Terminal),
		Traceparent: EncodeTrace(s.Trace),

		Retries:      uint32(s.Retry.Times),
		RetryBackoff: EncodeDuration(s.Retry.Backoff),

		Slurm:         EncodeSlurm(s.Slurm),
		Spread:        s.Spread,
		AllowedNodes:  s.Allowed.Names(),
		ExcludedNodes: s.Excluded.Names(),
		Smaller:       encodeSmaller(s.Smaller),
		BeginTime:     EncodeTime(s.BeginAt),
		Singleton:     s.Singleton,

		ShortGpuModels: string(s.ShortModels),
		Bridge:         string(s.Bridge),
		Eligibility:    EncodeEligibility(s.Eligibility),
		Workload:       EncodeWorkload(s.Workload),
		Reservation:    string(s.Reservation),
		Workspace:      encodeWorkspace(s.Workspace),
	}
}

// DecodeSpec returns the plain form of a contract.
func DecodeSpec(s *ebbv1.JobSpec) work.Spec {
	return work.Spec{
		Shape: work.Shape{
			Budget:     work.BudgetID(s.GetBudget()),
			Class:      work.Class(s.GetClass()),
			Workers:    int(s.GetWorkers()),
			MaxWorkers: int(s.GetMaxWorkers()),
			Worker: work.Resources{
				GPUs:   unit.GPUs(s.GetGpuMillis()),
				CPUs:   restore(s.CpuMillis, unit.CPUs(work.NodeShare)),
				Memory: restore(s.MemoryBytes, unit.Bytes(work.NodeShare)),
				NVLink: s.GetNvlink(),
			},
			Protection: s.GetProtection().AsDuration(),
			Constraints: work.Constraints{
				Models:   work.Models(s.GetGpuModel()),
				Labels:   work.LabelsOf(s.GetNodeLabels()),
				Within:   work.Topology(s.GetWithin()),
				Prefer:   work.Topology(s.GetPrefer()),
				Spread:   s.GetSpread(),
				Allowed:  work.NodeSetOf(s.GetAllowedNodes()),
				Excluded: work.NodeSetOf(s.GetExcludedNodes()),

				ShortModels: work.Models(s.GetShortGpuModels()),
				Bridge:      work.Bridge(s.GetBridge()),
				Eligibility: DecodeEligibility(s.GetEligibility()),
				Reservation: work.ReservationName(s.GetReservation()),
			},
			Smaller: decodeSmaller(s.GetSmaller()),
		},
		Name:        s.GetName(),
		User:        s.GetUser(),
		Priority:    int(s.GetPriority()),
		TimeLimit:   s.GetTimeLimit().AsDuration(),
		Estimate:    s.GetEstimate().AsDuration(),
		Notice:      s.GetNotice().AsDuration(),
		Signal:      work.Signal(s.GetSignal()),
		Requeue:     s.GetRequeue(),
		Retry:       work.Retry{Times: int(s.GetRetries()), Backoff: s.GetRetryBackoff().AsDuration()},
		BeginAt:     DecodeTime(s.GetBeginTime()),
		Singleton:   s.GetSingleton(),
		Command:     s.GetCommand(),
		WorkingDir:  s.GetWorkingDir(),
		Output:      work.OutputPattern(s.GetOutput()),
		Environment: DecodeEnvironment(s.GetEnvironment()),
		Image:       work.Image(s.GetImage()),
		Terminal:    DecodeTerminalSize(s.GetTerminal()),
		Trace:       DecodeTrace(s.GetTraceparent()),
		Slurm:       DecodeSlurm(s.GetSlurm()),
		Workload:    DecodeWorkload(s.GetWorkload()),
		Workspace:   decodeWorkspace(s.GetWorkspace()),
	}
}

func encodeSmaller(s work.SmallerWorkers) *ebbv1.SmallerWorkers {
	if s.Workers == 0 {
		return nil
	}
	return &ebbv1.SmallerWorkers{
		Workers:     uint32(s.Workers),
		GpuMillis:   int64(s.Worker.GPUs),
		CpuMillis:   omit[int64](s.Worker.CPUs, unit.CPUs(work.NodeShare)),
		MemoryBytes: omit[int64](s.Worker.Memory, unit.Bytes(work.NodeShare)),
	}
}

func decodeSmaller(s *ebbv1.SmallerWorkers) work.SmallerWorkers {
	if s == nil {
		return work.SmallerWorkers{}
	}
	return work.SmallerWorkers{Workers: int(s.GetWorkers()), Worker: work.Resources{
		GPUs:   unit.GPUs(s.GetGpuMillis()),
		CPUs:   restore(s.CpuMillis, unit.CPUs(work.NodeShare)),
		Memory: restore(s.MemoryBytes, unit.Bytes(work.NodeShare)),
	}}
}

// EncodeEnvironment leaves an empty one out.
func EncodeEnvironment(e work.Environment) *ebbv1.Environment {
	if len(e.Names) == 0 && e.Key == "" {
		return nil
	}
	return &ebbv1.Environment{Names: e.Names, Key: string(e.Key)}
}

// DecodeEnvironment returns the plain form of an environment.
func DecodeEnvironment(e *ebbv1.Environment) work.Environment {
	return work.Environment{Names: e.GetNames(), Key: work.EnvironmentKey(e.GetKey())}
}
