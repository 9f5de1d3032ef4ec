package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"maps"

	"github.com/ebb-scheduler/ebb/services/internal/domain/accounts"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Restore makes an empty state the one that a snapshot was taken of. It adds each fact by the same
// steps as an event would, which rebuilds the indexes. After an error the state is of no use.
func (s *State) Restore(saved Snapshot) error {
	s.Settings, s.LastJob, s.SkippedJobs = saved.Settings, saved.LastJob, saved.SkippedJobs
	s.OldLeasesEnd, s.LeaseSerial, s.Queues.turns = saved.OldLeasesEnd, saved.LeaseSerial, saved.Turns
	if err := s.Budgets.restore(saved); err != nil {
		return err
	}
	s.Directory = accounts.Of(saved.Accounts)
	s.Spending.prices, s.Spending.restartedAt = rating.HistoryOf(saved.Prices), saved.SpendingRestartedAt
	s.Reach(saved.Now)
	if s.Revision > 0 {
		s.Spending.configure(s.Config)
	}
	for _, pool := range saved.Pools {
		s.ensurePool(pool.Name).restore(pool, s.Budgets)
	}
	s.adoptTemplates()
	maps.Copy(s.wanted, saved.WantedNodes)
	if err := s.restoreNodes(saved); err != nil {
		return err
	}
	for _, b := range saved.Batches {
		s.Batches.restore(b)
	}
	for _, f := range saved.Failures {
		s.Failures.add(f)
	}
	for _, r := range saved.Reservations {
		if err := s.Reservations.add(r); err != nil {
			return err
		}
		s.Reservations.countUnused(saved.Now, r)
	}
	if err := s.restoreJobs(saved); err != nil {
		return err
	}
	s.Suspicions.all = saved.Suspicions
	s.restoreHistory(saved)
	return nil
}

func (t *Budgets) restore(saved Snapshot) error {
	if err := t.replace(saved.Config.Budgets); err != nil {
		return err
	}
	maps.Copy(t.formerPaths, saved.FormerPaths)
	for _, b := range saved.Budgets {
		if b.Retired != nil {
			t.retired[b.ID], t.lastID = &Budget{Budget: *b.Retired}, max(t.lastID, b.ID)
		}
	}
	for _, b := range t.retired {
		b.Parent = t.ever(b.Budget.Parent)
	}
	return nil
}

func (p *Pool) restore(saved SavedPool, budgets *Budgets) {
	p.Quota, p.costModel, p.MinSlice, p.submitted = saved.Quota, saved.CostModel, saved.MinSlice, saved.Submitted
	p.SpotEvicted, p.SpotCompleted, p.Rises = saved.SpotEvicted, saved.SpotCompleted, saved.Rises
	p.PatienceCredit = saved.PatienceCredit
	for _, a := range saved.Accounts {
		p.open(budgets.ever(a.Opener), a.User)
	}
	p.bequeathAccounts(budgets)
}

func (f *Fleet) restoreNodes(saved Snapshot) error {
	for _, n := range saved.Nodes {
		err := f.join(saved.Now, n.Inventory)
		for device, condition := range n.Conditions {
			err = errors.Join(err, f.setCondition(saved.Now, n.GPU(device), func(c *work.Condition) { *c = condition }))
		}
		err = errors.Join(err, f.changeNode(saved.Now, n.Node, func(joined *Node) {
			joined.Status, joined.Drain, joined.Extension = n.Status, n.Drain, n.Extension
			joined.FailedHooks = n.FailedHooks
		}))
		if err != nil {
			return err
		}
	}
	f.plannedDrains = each(saved.PlannedDrains, f.Node)
	for _, p := range f.pools {
		p.adopt(p.costModel)
	}
	for i, n := range f.nodes {
		if !saved.Nodes[i].Risky { // it has joined since the cost model named it
			n.Risk, n.pool.Risky = nil, without(n.pool.Risky, n)
		}
	}
	return nil
}

func (bs *Batches) restore(b *Batch) {
	if b.Progress.Ended == b.Progress.Jobs { // only its failures have it
		b.beginAt = b.Spec.BeginAt
		return
	}
	awaits, doom := b.Awaits, b.Doom
	b.Awaits, bs.byID[b.ID] = nil, b
	bs.await(b, awaits)
	b.Doom = doom
}

func (s *State) restoreJobs(saved Snapshot) error {
	for _, j := range saved.Jobs {
		if err := s.restoreJob(j); err != nil {
			return fmt.Errorf("job %d: %w", j.ID, err)
		}
	}
	for i, n := range s.nodes {
		n.Attempts = each(saved.Nodes[i].Attempts, func(id work.JobID) *Attempt { return s.jobs[id].Attempt })
	}
	for _, id := range saved.Holds {
		pool, err := s.checkSlots(s.jobs[id].Hold)
		if err != nil {
			return fmt.Errorf("job %d: %w", id, err)
		}
		s.Claims.hold(s.jobs[id], pool, s.jobs[id].Hold)
	}
	for _, r := range saved.PlannedStarts {
		r.Job = s.jobs[r.For]
		if err := s.Claims.keep(r.PlannedStart); err != nil {
			return err
		}
	}
	for _, j := range saved.Jobs {
		s.tally(saved.Now, j.Job, +1)
		s.Spending.commit(saved.Now, j.Job, -1) // prices may have changed since it was counted
		s.Spending.commitAt(saved.Now, j.Job, j.Price)
	}
	return nil
}

func (s *State) restoreJob(saved SavedJob) error {
	j := saved.Job
	j.Payer, j.home, j.least = s.Budgets.ByID(j.Budget), s.Pool(saved.Home), saved.Least
	j.requested = saved.Requested
	if j.Payer == nil || j.home == nil || !j.Class.Valid() {
		return errors.New("its budget, pool or class is unknown")
	}
	j.Pool, j.Batch, s.jobs[j.ID] = j.home, s.Batches.ByID(cmp.Or(j.Place.ID, j.ID)), j
	j.Payer.Jobs++
	if saved.InQueue {
		s.Queues.enqueue(j)
	}
	if j.Question != nil {
		s.Suspicions.ask(j, j.Question)
	}
	a := j.Attempt
	if a == nil {
		return nil
	}
	pool, err := s.checkSlots(a.Slots)
	if err != nil {
		return err
	}
	a.Job, j.Pool, j.Workers = j, pool, len(a.Slots)
	s.occupy(a)
	return nil
}

// restoreHistory comes last, because adding nodes and jobs moves the meters.
func (s *State) restoreHistory(saved Snapshot) {
	for _, b := range saved.Budgets {
		restored := s.Budgets.ever(b.ID)
		restored.Debug, restored.ended, restored.warnedLimit = b.Debug, b.Ended, b.WarnedLimit
	}
	s.Spending.recount()
	for _, pool := range saved.Pools {
		p := s.Pool(pool.Name)
		p.Offered = pool.Offered
		for _, was := range pool.Accounts {
			a := p.accountAt[accountKey{was.Opener, was.User}]
			a.Held, a.Wanted, a.Unallocated, a.TouchedAt = was.Held, was.Wanted, was.Unallocated, was.TouchedAt
		}
	}
}
