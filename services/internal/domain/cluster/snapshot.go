package cluster

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/accounts"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/cost"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/forecast"
	"github.com/ebb-scheduler/ebb/services/internal/domain/meter"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/quota"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Snapshot is the facts that a State has learned from the log. Rooms, queues, indexes and running
// totals follow from them. It shares memory with the State that it came from, or is restored into.
type Snapshot struct {
	Settings
	Now                 time.Time
	LastJob             work.JobID
	SkippedJobs         []event.Range
	Turns               uint64
	OldLeasesEnd        time.Time
	LeaseSerial         uint64
	Prices              []rating.Period
	FormerPaths         map[string]work.BudgetID
	WantedNodes         map[work.TemplateName]int
	Accounts            []accounts.Account
	SpendingRestartedAt time.Time

	Budgets []SavedBudget
	Pools   []SavedPool
	Nodes   []SavedNode // in the order of joining
	Batches []*Batch    // by id, with the arrays of the failures
	Jobs    []SavedJob  // by id
	// These are in the order in which they were made.
	Failures      []*Failure
	Holds         []work.JobID
	PlannedStarts []SavedPlannedStart
	PlannedDrains []work.NodeName
	Suspicions    []*Suspicion

	Reservations []*Reservation // by start
}

// A SavedBudget is a budget in a Snapshot.
type SavedBudget struct {
	ID          work.BudgetID
	Retired     *config.Budget // nil if the config has it
	Debug       meter.Meter
	Ended       money.Micros // what its own attempts that have ended cost this month
	WarnedLimit money.Micros
}

// A SavedPool is a pool in a Snapshot.
type SavedPool struct {
	Name                       work.Pool
	Offered                    meter.Meter
	Quota                      quota.Quota
	CostModel                  cost.Model
	SpotEvicted, SpotCompleted int
	MinSlice, PatienceCredit   time.Duration
	Submitted                  OwnerMix
	Accounts                   []SavedAccount
	Rises                      []forecast.Rise
}

// A SavedAccount is an account in a Snapshot.
type SavedAccount struct {
	Opener                    work.BudgetID
	User                      string
	Held, Wanted, Unallocated meter.Meter
	TouchedAt                 time.Time
}

// A SavedNode is a node in a Snapshot.
type SavedNode struct {
	work.Inventory
	Status
	Conditions []work.Condition
	Drain      *Drain
	Extension  Extension
	Risky      bool
	Attempts   []work.JobID // oldest first

	FailedHooks []work.AttemptID
}

// A SavedJob is a job in a Snapshot. Of the Job's pointers, only Attempt, Pause and Question count.
type SavedJob struct {
	*Job
	Least     int           // workers
	Requested time.Duration // protection
	Home      work.Pool
	InQueue   bool
	Price     money.Micros // at which its hold or attempt counts against spending limits
}

// A SavedPlannedStart is a planned start in a Snapshot. Its pointers do not count.
type SavedPlannedStart struct {
	*PlannedStart
	For work.JobID
}

// Snapshot returns the state's facts.
func (s *State) Snapshot() Snapshot {
	saved := Snapshot{
		Settings: s.Settings, Now: s.Now(), LastJob: s.LastJob, SkippedJobs: s.SkippedJobs, Turns: s.Queues.turns,
		OldLeasesEnd: s.OldLeasesEnd, LeaseSerial: s.LeaseSerial, Prices: s.Spending.prices.Periods(),
		FormerPaths: s.Budgets.formerPaths, Budgets: s.Budgets.save(), WantedNodes: s.wanted,
		Pools: each(s.pools, (*Pool).save), Nodes: each(s.nodes, (*Node).save),
		Accounts: s.Directory.All(), SpendingRestartedAt: s.Spending.restartedAt,
		Failures:      s.Failures.All(),
		Suspicions:    s.Suspicions.all,
		Reservations:  s.Reservations.all,
		Holds:         each(s.Claims.holds, func(j *Job) work.JobID { return j.ID }),
		PlannedDrains: each(s.plannedDrains, func(n *Node) work.NodeName { return n.Node }),
	}
	batches := maps.Clone(s.Batches.byID)
	for _, f := range saved.Failures {
		if f.Array != nil {
			batches[f.Array.ID] = f.Array
		}
	}
	saved.Batches = inOrder(batches)
	saved.PlannedStarts = each(s.Claims.plannedStarts, func(r *PlannedStart) SavedPlannedStart {
		return SavedPlannedStart{r, r.Job.ID}
	})
	saved.Jobs = each(inOrder(s.jobs), func(j *Job) SavedJob {
		job := SavedJob{Job: j, Least: j.least, Requested: j.requested, Home: j.home.Name, InQueue: j.Queued()}
		if c := s.Spending.commitments[j.ID]; c != nil {
			job.Price = c.price
		}
		return job
	})
	return saved
}

func (t *Budgets) save() (saved []SavedBudget) {
	for _, b := range inOrder(t.byID) {
		saved = append(saved, SavedBudget{ID: b.ID, Debug: b.Debug, Ended: b.ended, WarnedLimit: b.warnedLimit})
	}
	for _, b := range inOrder(t.retired) {
		saved = append(saved, SavedBudget{
			ID: b.ID, Retired: &b.Budget, Debug: b.Debug, Ended: b.ended, WarnedLimit: b.warnedLimit,
		})
	}
	return saved
}

func (p *Pool) save() SavedPool {
	return SavedPool{
		Name: p.Name, Offered: p.Offered, Quota: p.Quota, CostModel: p.costModel, SpotEvicted: p.SpotEvicted,
		SpotCompleted: p.SpotCompleted, MinSlice: p.MinSlice, Submitted: p.submitted, Rises: p.Rises,
		PatienceCredit: p.PatienceCredit,
		Accounts: each(slices.Concat(p.accounts, p.dormant), func(a *Account) SavedAccount {
			return SavedAccount{a.opener.ID, a.User, a.Held, a.Wanted, a.Unallocated, a.TouchedAt}
		}),
	}
}

func (n *Node) save() SavedNode {
	return SavedNode{
		Inventory: n.Inventory, Status: n.Status, Conditions: n.conditions, Drain: n.Drain, Extension: n.Extension,
		Risky: n.Risk != nil, Attempts: each(n.Attempts, func(a *Attempt) work.JobID { return a.ID.Job }),
		FailedHooks: n.FailedHooks,
	}
}

func each[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

func inOrder[K cmp.Ordered, V any](m map[K]V) []V {
	return each(slices.Sorted(maps.Keys(m)), func(key K) V { return m[key] })
}
