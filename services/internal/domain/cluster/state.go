// Package cluster builds the state of the cluster from the event log. The state holds the nodes and the unfinished
// jobs. It also has indexes and running totals, so that placement can decide without scanning all nodes or jobs.
//
// Only Apply and Reach change a State. Callers must not modify anything that it returns. Counts of demand, and of what
// a pool could hold, are cached when they are first requested, so only one goroutine may request them.
package cluster

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/accounts"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// State is the cluster as of the last event applied. It holds the live jobs itself, and moves each
// through its parts. A job leaves it when it ends, though some facts of a failed job stay for a while.
type State struct {
	Settings
	*Fleet
	Budgets      *Budgets
	Queues       *Queues
	Batches      *Batches
	Claims       *Claims
	Spending     *Spending
	Failures     *Failures
	Reservations *Reservations

	Suspicions *Suspicions
	// Directory has the users who have signed on.
	Directory accounts.Directory

	// LastJob is the highest id that has been given.
	LastJob work.JobID
	// SkippedJobs are the ids up to LastJob that name no job, because of a repair or a restore.
	SkippedJobs []event.Range

	jobs     map[work.JobID]*Job
	withheld *withheldDemand
}

// Settings is the config in force.
type Settings struct {
	Config       config.Config
	Revision     uint64 // 0 before the first config
	ConfiguredAt time.Time
}

// New returns the state of an empty log.
func New() *State {
	s := &State{Budgets: newBudgets(), Batches: newBatches(), jobs: map[work.JobID]*Job{}, withheld: &withheldDemand{}}
	s.Fleet = newFleet(&s.Settings, s.withheld)
	s.Queues = &Queues{byKey: map[queueKey]*Queue{}, withheld: s.withheld}
	s.Claims, s.Failures, s.Suspicions = &Claims{fleet: s.Fleet}, newFailures(), &Suspicions{}
	s.Spending = newSpending(s.Budgets, s.Fleet)
	s.Reservations = &Reservations{byName: map[work.ReservationName]*Reservation{}, fleet: s.Fleet, budgets: s.Budgets}
	*s.withheld = withheldDemand{budgets: s.Budgets, fleet: s.Fleet, queues: s.Queues, spending: s.Spending}
	return s
}

// Reach lets time pass with no event, as money is spent by the second. It never goes back.
func (s *State) Reach(now time.Time) { s.Spending.reach(now) }

// Now returns the latest time that the state has reached.
func (s *State) Now() time.Time { return s.Spending.now }

// Apply folds one event that was committed at a time. It fails if the event cannot follow from
// the state, which no log written by Ebb does.
func (s *State) Apply(at time.Time, e event.Event) error {
	s.Reach(at)
	if err := s.apply(at, e); err != nil {
		return fmt.Errorf("%T: %w", e, err)
	}
	s.expireFailures(at, e)
	return nil
}

func (s *State) apply(at time.Time, e event.Event) error {
	switch e := e.(type) {
	case event.ConfigApplied:
		return s.configure(at, e)
	case event.LogRepaired:
		for _, ids := range e.SkippedJobs {
			s.SkippedJobs, s.LastJob = append(s.SkippedJobs, ids), max(s.LastJob, work.JobID(ids.Last))
		}
	case event.JobSubmitted:
		return s.submit(at, e)
	case event.JobReopened:
		return s.reopen(at, e)
	case event.HookFailed:
		return s.noteHookFailure(e)
	case event.DependenciesSet:
		return s.setDependencies(at, e)
	case event.ArrayLimitSet:
		return s.Batches.setArrayLimit(e)
	case event.NodeSuspected, event.SuspicionConfirmed, event.SuspicionLifted:
		return s.changeSuspicions(e)
	case event.ReservationCreated:
		if s.Reservations.ByName(e.Name) == nil {
			s.releaseJobs(at, e.Name) // a repaired log may have jobs whose reservation was lost
		}
		return s.Reservations.add(&Reservation{ReservationCreated: e})
	case event.ReservationMoved:
		return s.Reservations.change(at, e.Name, e)
	case event.ReservationBegan:
		return s.Reservations.change(at, e.Name, e)
	case event.ReservationEnded:
		s.releaseJobs(at, e.Name)
		return s.Reservations.change(at, e.Name, e)
	case event.NodeJoined:
		return s.replaceNode(at, e.Node, e)
	case event.NodeRemoved:
		if err := s.replaceNode(at, e.Node, e); err != nil {
			return err
		}
		s.Suspicions.forgetNode(e.Node)
	case event.AccountConfirmed, event.AccountSuspended, event.AccountRemoved:
		s.Directory.Apply(e)
	case event.SpendingNearedLimit:
		if b := s.Budgets.ByID(e.Budget); b != nil {
			b.warnedLimit = e.Limit
		}
	case event.ChargePosted, event.AttemptRated: // the job may have ended
	default:
		if id := event.JobOf(e); id != 0 {
			return s.advance(at, id, e)
		}
		return s.Fleet.apply(at, e)
	}
	return nil
}

// replaceNode folds an event after which a node may no longer have the GPUs that it had.
func (s *State) replaceNode(at time.Time, name work.NodeName, e event.Event) error {
	n := s.Node(name)
	if n == nil {
		return s.Fleet.apply(at, e)
	}
	reservations := slices.Clone(n.Reservations)
	if err := s.Fleet.apply(at, e); err != nil {
		return err
	}
	s.Reservations.renewNode(n, reservations)
	return nil
}

func (s *State) configure(at time.Time, e event.ConfigApplied) error {
	if len(s.Nodes()) > 0 {
		s.OldLeasesEnd = unit.Later(s.OldLeasesEnd, at.Add(s.Config.Nodes.Lease))
	}
	s.Settings = Settings{Config: e.Config, Revision: e.Revision, ConfiguredAt: at}
	s.Spending.prices.Adopt(at, e.Config.Prices)
	s.adoptTemplates()
	s.withheld.forget()
	if err := s.rearrange(at, e.Config.Budgets); err != nil {
		return err
	}
	if e.RestartsSpending {
		s.Spending.restart(at)
	}
	s.Spending.configure(e.Config)
	s.Queues.regroup()
	return nil
}

// rearrange adopts a tree. Where a budget moves, or its users get or lose limits, jobs must be counted afresh.
func (s *State) rearrange(at time.Time, tree config.Budgets) error {
	moved := slices.ContainsFunc(tree, func(b config.Budget) bool {
		was := s.Budgets.ByID(b.ID)
		return was != nil && (was.Budget.Parent != b.Parent || was.PerUser != b.PerUser)
	})
	for _, r := range s.Reservations.all {
		if !slices.ContainsFunc(tree, func(b config.Budget) bool { return b.ID == r.Budget }) {
			return fmt.Errorf("the budget of reservation %s is removed", r.Name)
		}
	}
	tallyAll := func(sign unit.GPUs) {
		if moved {
			for _, j := range s.jobs {
				s.tally(at, j, sign)
			}
		}
	}
	tallyAll(-1)
	defer tallyAll(+1)
	if err := s.Budgets.replace(tree); err != nil {
		return err
	}
	for _, pool := range s.Pools() {
		pool.bequeathAccounts(s.Budgets)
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

// NextDeferred returns a job whose deferral is over, for better or worse, or nil.
func (s *State) NextDeferred(now time.Time) *Job {
	b := s.Batches.due(now)
	if b == nil {
		return nil
	}
	id, _ := b.next()
	return s.jobs[id]
}

// JobsOf returns the jobs of a target that have not ended, by id.
func (s *State) JobsOf(t work.Target) (jobs []*Job) {
	size := 1
	if b := s.Batches.ByID(t.Job); t.Whole && b != nil {
		size = b.Progress.Jobs
	}
	for offset := range work.JobID(size) {
		if j := s.jobs[t.Job+offset]; j != nil {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

// Progress returns how far a target has come, unless it has ended.
func (s *State) Progress(t work.Target) (work.Tally, bool) {
	if b := s.Batches.ByID(t.Job); t.Whole && b != nil {
		return b.Progress, true
	}
	if j := s.jobs[t.Job]; !t.Whole && j != nil {
		return j.progress(), true
	}
	return work.Tally{}, false
}
