package facts

import (
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/codec/snapshotv1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/forecast"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// EncodeCluster returns the protobuf form of the cluster's state.
func EncodeCluster(s cluster.Snapshot) *snapshotv1.Cluster {
	encoded := &snapshotv1.Cluster{
		Config: codec.EncodeConfig(s.Config), Revision: s.Revision, ConfigureTime: codec.EncodeTime(s.ConfiguredAt),
		Now: codec.EncodeTime(s.Now), LastJob: uint64(s.LastJob), Turns: s.Turns, Prices: EncodePrices(s.Prices),
		OldLeasesEndTime: codec.EncodeTime(s.OldLeasesEnd), LeaseSerial: s.LeaseSerial,
		SkippedJobs: codec.Each(s.SkippedJobs, codec.EncodeRange),
		FormerPaths: map[string]uint32{},
		WantedNodes: codec.EachEntry(s.WantedNodes, func(name work.TemplateName, nodes int) (string, uint32) {
			return string(name), uint32(nodes)
		}),
		Accounts: codec.Each(s.Accounts, codec.EncodeAccount), SpendingRestartTime: codec.EncodeTime(s.SpendingRestartedAt),
		Budgets:       codec.Each(s.Budgets, encodeBudget),
		Pools:         codec.Each(s.Pools, encodePool),
		Nodes:         codec.Each(s.Nodes, encodeNode),
		Batches:       codec.Each(s.Batches, encodeBatch),
		Jobs:          codec.Each(s.Jobs, encodeJob),
		FailedJobs:    codec.Each(s.Failures, encodeFailure),
		Suspicions:    codec.Each(s.Suspicions, encodeSuspicion),
		Holds:         encodeJobIDs(s.Holds),
		PlannedStarts: codec.Each(s.PlannedStarts, encodePlannedStart),
		Reservations:  codec.Each(s.Reservations, encodeReservation),
		PlannedDrains: codec.Each(s.PlannedDrains, func(name work.NodeName) string { return string(name) }),
	}
	for path, id := range s.FormerPaths {
		encoded.FormerPaths[path] = uint32(id)
	}
	return encoded
}

// DecodeCluster returns the plain form of the cluster's state.
func DecodeCluster(c *snapshotv1.Cluster) cluster.Snapshot {
	s := cluster.Snapshot{
		Now: codec.DecodeTime(c.GetNow()), LastJob: work.JobID(c.GetLastJob()), Turns: c.GetTurns(),
		OldLeasesEnd: codec.DecodeTime(c.GetOldLeasesEndTime()), LeaseSerial: c.GetLeaseSerial(),
		Prices:      DecodePrices(c.GetPrices()),
		SkippedJobs: codec.Each(c.GetSkippedJobs(), codec.DecodeRange),
		FormerPaths: map[string]work.BudgetID{},
		WantedNodes: codec.EachEntry(c.GetWantedNodes(), func(name string, nodes uint32) (work.TemplateName, int) {
			return work.TemplateName(name), int(nodes)
		}),
		SpendingRestartedAt: codec.DecodeTime(c.GetSpendingRestartTime()),

		Accounts:      codec.Each(c.GetAccounts(), codec.DecodeAccount),
		Budgets:       codec.Each(c.GetBudgets(), decodeBudget),
		Pools:         codec.Each(c.GetPools(), decodePool),
		Nodes:         codec.Each(c.GetNodes(), decodeNode),
		Batches:       codec.Each(c.GetBatches(), decodeBatch),
		Suspicions:    codec.Each(c.GetSuspicions(), decodeSuspicion),
		Holds:         decodeJobIDs(c.GetHolds()),
		PlannedStarts: codec.Each(c.GetPlannedStarts(), decodePlannedStart),
		Reservations:  codec.Each(c.GetReservations(), decodeReservation),
		PlannedDrains: codec.Each(c.GetPlannedDrains(), func(name string) work.NodeName { return work.NodeName(name) }),
	}
	if c.GetRevision() > 0 {
		s.Config, s.Revision = codec.DecodeConfig(c.GetConfig()), c.GetRevision()
		s.ConfiguredAt = codec.DecodeTime(c.GetConfigureTime())
	}
	for path, id := range c.GetFormerPaths() {
		s.FormerPaths[path] = work.BudgetID(id)
	}
	arrays := map[work.JobID]*cluster.Batch{}
	for _, b := range s.Batches {
		arrays[b.ID] = b
	}
	s.Jobs = codec.Each(c.GetJobs(), func(j *snapshotv1.Job) cluster.SavedJob { return decodeJob(j, arrays) })
	s.Failures = codec.Each(c.GetFailedJobs(), func(f *snapshotv1.FailedJob) *cluster.Failure {
		return decodeFailure(f, arrays)
	})
	return s
}

func encodeBudget(b cluster.SavedBudget) *snapshotv1.Budget {
	encoded := &snapshotv1.Budget{
		Id: uint32(b.ID), Debug: encodeMeter(b.Debug), EndedMicros: int64(b.Ended), WarnedLimitMicros: int64(b.WarnedLimit),
	}
	if b.Retired != nil {
		encoded.Retired = codec.EncodeBudget(*b.Retired)
	}
	return encoded
}

func decodeBudget(b *snapshotv1.Budget) cluster.SavedBudget {
	saved := cluster.SavedBudget{
		ID: work.BudgetID(b.GetId()), Debug: decodeMeter(b.GetDebug()), Ended: money.Micros(b.GetEndedMicros()),
		WarnedLimit: money.Micros(b.GetWarnedLimitMicros()),
	}
	if b.GetRetired() != nil {
		saved.Retired = new(codec.DecodeBudget(b.GetRetired()))
	}
	return saved
}

func encodePool(p cluster.SavedPool) *snapshotv1.Pool {
	return &snapshotv1.Pool{
		Name: string(p.Name), Offered: encodeMeter(p.Offered), MinSlice: codec.EncodeDuration(p.MinSlice),
		Quota:       codec.EncodeEvent(event.QuotaPublished{Quota: p.Quota}).GetQuotaPublished(),
		CostModel:   codec.EncodeCostModel(p.CostModel),
		SpotEvicted: int64(p.SpotEvicted), SpotCompleted: int64(p.SpotCompleted),
		SubmittedGpus: p.Submitted.All, SubmittedSubNodeGpus: p.Submitted.SubNode,
		PatienceCredit: codec.EncodeDuration(p.PatienceCredit),
		Accounts:       codec.Each(p.Accounts, encodeAccount),
		Forecast: codec.EncodeEvent(event.ForecastPublished{Forecast: forecast.Forecast{Rises: p.Rises}}).
			GetForecastPublished(),
	}
}

func decodePool(p *snapshotv1.Pool) cluster.SavedPool {
	quota := &ebbv1.Event{Kind: &ebbv1.Event_QuotaPublished{QuotaPublished: p.GetQuota()}}
	rises := &ebbv1.Event{Kind: &ebbv1.Event_ForecastPublished{ForecastPublished: p.GetForecast()}}
	return cluster.SavedPool{
		Name: work.Pool(p.GetName()), Offered: decodeMeter(p.GetOffered()), MinSlice: p.GetMinSlice().AsDuration(),
		Quota: plain[event.QuotaPublished](quota).Quota, CostModel: codec.DecodeCostModel(p.GetCostModel()),
		SpotEvicted: int(p.GetSpotEvicted()), SpotCompleted: int(p.GetSpotCompleted()),
		Submitted:      cluster.OwnerMix{All: p.GetSubmittedGpus(), SubNode: p.GetSubmittedSubNodeGpus()},
		PatienceCredit: p.GetPatienceCredit().AsDuration(),
		Accounts:       codec.Each(p.GetAccounts(), decodeAccount),
		Rises:          plain[event.ForecastPublished](rises).Rises,
	}
}

func encodeAccount(a cluster.SavedAccount) *snapshotv1.Account {
	return &snapshotv1.Account{
		Opener: uint32(a.Opener), User: a.User, TouchTime: codec.EncodeTime(a.TouchedAt),
		Held: encodeMeter(a.Held), Wanted: encodeMeter(a.Wanted), Unallocated: encodeMeter(a.Unallocated),
	}
}

func decodeAccount(a *snapshotv1.Account) cluster.SavedAccount {
	return cluster.SavedAccount{
		Opener: work.BudgetID(a.GetOpener()), User: a.GetUser(), TouchedAt: codec.DecodeTime(a.GetTouchTime()),
		Held: decodeMeter(a.GetHeld()), Wanted: decodeMeter(a.GetWanted()),
		Unallocated: decodeMeter(a.GetUnallocated()),
	}
}

func encodeNode(n cluster.SavedNode) *snapshotv1.Node {
	encoded := &snapshotv1.Node{
		Inventory: codec.EncodeInventory(n.Inventory), State: ebbv1.NodeState(n.State), Reason: n.Reason,
		LastHeartbeatTime: codec.EncodeTime(n.LastHeartbeat), DeclaredBy: n.DeclaredBy,
		ExtensionSerial: n.Extension.Serial, Extension: codec.EncodeDuration(n.Extension.Duration),
		Risky: n.Risky, Attempts: encodeJobIDs(n.Attempts),
		FailedHooks: codec.Each(n.FailedHooks, codec.EncodeAttemptID),
		Conditions: codec.Each(n.Conditions, func(c work.Condition) *snapshotv1.Node_Condition {
			return &snapshotv1.Node_Condition{Fault: c.Fault, WithheldBy: c.WithheldBy}
		}),
	}
	if d := n.Drain; d != nil {
		encoded.Drain, encoded.DrainBegan = codec.EncodeEvent(d.NodeDrainOrdered).GetNodeDrainOrdered(), d.Began
	}
	return encoded
}

func decodeNode(n *snapshotv1.Node) cluster.SavedNode {
	saved := cluster.SavedNode{
		Inventory: codec.DecodeInventory(n.GetInventory()),
		Status: cluster.Status{
			State: cluster.NodeState(n.GetState()), Reason: n.GetReason(),
			LastHeartbeat: codec.DecodeTime(n.GetLastHeartbeatTime()), DeclaredBy: n.GetDeclaredBy(),
		},
		Extension: cluster.Extension{Serial: n.GetExtensionSerial(), Duration: n.GetExtension().AsDuration()},
		Risky:     n.GetRisky(), Attempts: decodeJobIDs(n.GetAttempts()),
		FailedHooks: codec.Each(n.GetFailedHooks(), codec.DecodeAttemptID),
		Conditions: codec.Each(n.GetConditions(), func(c *snapshotv1.Node_Condition) work.Condition {
			return work.Condition{Fault: c.GetFault(), WithheldBy: c.GetWithheldBy()}
		}),
	}
	if n.GetDrain() != nil {
		order := &ebbv1.Event{Kind: &ebbv1.Event_NodeDrainOrdered{NodeDrainOrdered: n.GetDrain()}}
		saved.Drain = &cluster.Drain{NodeDrainOrdered: plain[event.NodeDrainOrdered](order), Began: n.GetDrainBegan()}
	}
	return saved
}

func encodePlannedStart(r cluster.SavedPlannedStart) *snapshotv1.PlannedStart {
	return &snapshotv1.PlannedStart{
		Job: uint64(r.For), Nodes: codec.Each(r.KeptNodes, codec.EncodeKeptNode),
		MakeTime: codec.EncodeTime(r.MadeAt), DueTime: codec.EncodeTime(r.DueAt),
		FirstDueTime: codec.EncodeTime(r.FirstDueAt), Estimated: r.Estimated, Spared: encodeJobIDs(r.Spared),
	}
}

func decodePlannedStart(r *snapshotv1.PlannedStart) cluster.SavedPlannedStart {
	return cluster.SavedPlannedStart{For: work.JobID(r.GetJob()), PlannedStart: &cluster.PlannedStart{
		KeptNodes: codec.Each(r.GetNodes(), codec.DecodeKeptNode),
		MadeAt:    codec.DecodeTime(r.GetMakeTime()), DueAt: codec.DecodeTime(r.GetDueTime()),
		FirstDueAt: codec.DecodeTime(r.GetFirstDueTime()), Estimated: r.GetEstimated(),
		Spared: decodeJobIDs(r.GetSpared()),
	}}
}

func encodeReservation(r *cluster.Reservation) *snapshotv1.Reservation {
	return &snapshotv1.Reservation{Terms: codec.EncodeReservation(r.ReservationCreated), Active: r.Active}
}

func decodeReservation(r *snapshotv1.Reservation) *cluster.Reservation {
	return &cluster.Reservation{ReservationCreated: codec.DecodeReservation(r.GetTerms()), Active: r.GetActive()}
}
