// Package cluster folds the log into the state of the cluster: its nodes, its live jobs, and the
// indexes and running totals that let placement decide without scanning either.
//
// Only Apply and Reach change a State. Everything that it hands out is for reading. Counts of demand
// and of what a pool could hold are remembered as they are asked for, so those are for one goroutine.
package cluster

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// State is the cluster as of the last event applied. A job leaves it when it ends.
type State struct {
	Config   config.Config
	Revision uint64 // of the config; 0 before the first
	// LastJob and LastBudget are the highest ids that have been given.
	LastJob    work.JobID
	LastBudget work.BudgetID
	// OldLeasesEnd is when every lease granted under an earlier config has run out.
	OldLeasesEnd time.Time
	// LeaseSerial counts the times that leases have been extended for maintenance.
	LeaseSerial uint64
	// SkippedJobs are the ids up to LastJob that name no job, because of a repair or a restore.
	SkippedJobs []event.Range

	budgets       map[work.BudgetID]*Budget
	budgetPath    map[string]*Budget
	retired       map[work.BudgetID]*Budget // removed, as they last were
	formerPaths   map[string]work.BudgetID  // that budgets have had, and none has now
	organizations []*Budget
	pools         []*Pool // by name
	nodes         []*Node // in the order of joining
	nodeByName    map[work.NodeName]*Node
	meetings      map[work.Rendezvous]bool // of the attempts that have not ended
	roomIndex     roomIndex
	jobs          map[work.JobID]*Job
	queues        []*Queue
	queueOf       map[queueKey]*Queue
	turns         uint64 // that have been given
	reservations  []*Reservation
	plannedDrains []*Node
	configuredAt  time.Time
	spending
	batches
	limitedQueues
}

// New returns the state of an empty log.
func New() *State {
	return &State{
		budgets:     map[work.BudgetID]*Budget{},
		retired:     map[work.BudgetID]*Budget{},
		formerPaths: map[string]work.BudgetID{},
		nodeByName:  map[work.NodeName]*Node{},
		jobs:        map[work.JobID]*Job{},
		queueOf:     map[queueKey]*Queue{},
		spending:    newSpending(),
		batches:     batches{batchOf: map[work.JobID]*Batch{}, dependents: map[awaited]map[*Batch]struct{}{}},
	}
}

// Apply folds one event that was committed at a time. It fails if the event cannot follow from
// the state, which no log written by Ebb does.
func (s *State) Apply(at time.Time, e event.Event) error {
	s.Reach(at)
	if err := s.apply(at, e); err != nil {
		return fmt.Errorf("%T: %w", e, err)
	}
	return nil
}

func (s *State) apply(at time.Time, e event.Event) error {
	switch e := e.(type) {
	case event.ConfigApplied:
		if len(s.nodes) > 0 {
			s.OldLeasesEnd = unit.Later(s.OldLeasesEnd, at.Add(s.Config.Nodes.Lease))
		}
		s.Config, s.Revision, s.configuredAt = e.Config, e.Revision, at
		s.prices.Adopt(at, e.Config.Prices)
		s.forgetLimitedQueues()
		if err := s.rearrange(at, e.Config.Budgets); err != nil {
			return err
		}
		s.rearrangeSpending()
	case event.NodeJoined:
		return s.join(at, e.Inventory)
	case event.NodeTraitsChanged:
		return s.setTraits(at, e.Node, e.Traits)
	case event.NodeWithdrawn:
		return s.setStatus(at, e.Node, Status{State: Unavailable, Reason: e.Reason, LastHeartbeat: e.LastHeartbeat})
	case event.NodeLost:
		return s.lose(at, e)
	case event.NodeResized:
		return s.resize(at, e)
	case event.NodeRemoved:
		return s.remove(at, e.Node)
	case event.LeasesExtended:
		s.extendLeases(e.Duration)
	case event.LeasesShortened:
		return s.shortenLeases(e.Nodes)
	case event.LogRepaired:
		for _, ids := range e.SkippedJobs {
			s.SkippedJobs, s.LastJob = append(s.SkippedJobs, ids), max(s.LastJob, work.JobID(ids.Last))
		}
	case event.NodeReturned:
		return s.setStatus(at, e.Node, Status{State: Ready})
	case event.NodeDrainOrdered:
		return s.setDrain(at, e.Node, func(*Drain) *Drain { return &Drain{NodeDrainOrdered: e} })
	case event.NodeDrainBegan:
		return s.beginDrain(at, e.Node)
	case event.NodeResumed:
		return s.setDrain(at, e.Node, func(*Drain) *Drain { return nil })
	case event.GPUFaulted:
		return s.setCondition(at, e.GPU, func(c *work.Condition) { c.Fault = e.Fault })
	case event.GPURecovered:
		return s.setCondition(at, e.GPU, func(c *work.Condition) { c.Fault = "" })
	case event.GPUWithheld:
		return s.setCondition(at, e.GPU, func(c *work.Condition) { c.WithheldBy = e.By })
	case event.GPUReleased:
		return s.setCondition(at, e.GPU, func(c *work.Condition) { c.WithheldBy = "" })
	case event.DemandSampled:
		s.ensurePool(e.Pool).closeIdleAccounts(at)
	case event.PreemptionBackedOff:
		s.ensurePool(e.Pool).MinSlice = e.MinSlice
	case event.PreemptionResumed:
		s.ensurePool(e.Pool).MinSlice = 0
	case event.QuotaPublished:
		s.ensurePool(e.Pool).Quota = e.Quota
	case event.CostModelPublished:
		s.ensurePool(e.Pool).adopt(e.Model)
	case event.JobSubmitted:
		return s.submit(at, e)
	case event.DependenciesSet:
		return s.setDependencies(at, e)
	case event.ArrayLimitSet:
		return s.setArrayLimit(e)
	case event.ChargePosted, event.AttemptRated: // the job may have ended
	default:
		if id := event.JobOf(e); id != 0 {
			return s.advance(at, id, e)
		}
	}
	return nil
}

// Job returns a job that has not ended, or nil.
func (s *State) Job(id work.JobID) *Job { return s.jobs[id] }

// GivenUpTo returns the highest id of a job that exists or has existed, up to an id. It is 0 if there is none.
func (s *State) GivenUpTo(id work.JobID) work.JobID {
	id = min(id, s.LastJob)
	for {
		i := slices.IndexFunc(s.SkippedJobs, func(ids event.Range) bool { return ids.Has(uint64(id)) })
		if i < 0 || id == 0 {
			return id
		}
		id = work.JobID(s.SkippedJobs[i].First - 1)
	}
}

// Jobs yields the jobs that have not ended, in no order.
func (s *State) Jobs() iter.Seq[*Job] { return maps.Values(s.jobs) }

// LiveJobs returns how many jobs have not ended.
func (s *State) LiveJobs() int { return len(s.jobs) }

// Node returns the named node, or nil.
func (s *State) Node(name work.NodeName) *Node { return s.nodeByName[name] }

// Nodes returns every node in the order of joining.
func (s *State) Nodes() []*Node { return s.nodes }

// Pools returns every pool by name.
func (s *State) Pools() []*Pool { return s.pools }

// Queues returns a queue for each shape that has a job waiting. Applying events reorders them.
func (s *State) Queues() []*Queue { return s.queues }
