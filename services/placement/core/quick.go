package core

import (
	"cmp"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fit"
)

const (
	// Of each order of queues, a quick round tries the first few that could use the loosened nodes,
	// and looks so far for them.
	quickTries = 4
	quickDepth = 512
	// quickNodes is how many nodes at a time are searched for one worker's victims.
	quickNodes = 64
)

// quickRound tries the jobs that have arrived, and offers the loosened nodes to those that are
// first in line: owners while any starts, and then the rest. It makes and moves no reservation.
func (c *Core) quickRound() {
	c.quick, c.outlooks = true, c.leads.outlooks
	defer func() { c.quick, c.leads.loosened = false, nil }()
	c.takeUp(c.leads.holds())
	for _, o := range c.outlooks {
		o.advance(c.now)
	}
	if arrivals := c.takeArrivals(); len(arrivals) > 0 {
		c.tryInTurn(c.withClaimants(append(arrivals, c.firstOwners()...)), anyJob)
	}
	worth := func(j *cluster.Job) bool { return limited(j.Queue()) || c.gaps().suit(j.Queue()) }
	for _, first := range [...]func() []*cluster.Job{c.firstOwners, c.firstOthers} {
		for again := len(c.leads.loosened) > 0; again; {
			_, again = c.tryInTurn(c.withClaimants(first()), worth)
		}
	}
}

// victims makes room as the policy likes. Behind a deep backlog, one worker settles for the first
// stretch of nodes where that can be done, and jobs begin at different ones.
func (c *Core) victims(j *cluster.Job, need fit.Need) *fit.Plan {
	if !c.leads.kept() || need.Shape.Workers > 1 {
		return fit.VictimsWithin(need, c.policy.Victims)
	}
	all, stretches := need.Nodes, (len(need.Nodes)+quickNodes-1)/quickNodes
	for i := range stretches {
		from := (int(j.ID) + i) % stretches * quickNodes
		need.Nodes = all[from:min(from+quickNodes, len(all))]
		if p := fit.VictimsWithin(need, c.policy.Victims); p != nil {
			return p
		}
	}
	return nil
}

// holders returns the jobs for which loosened nodes are reserved. One that is due has all its nodes looked at.
func (c *Core) holders() (jobs []*cluster.Job) {
	for _, n := range c.leads.loosened {
		if r := n.Reserved; c.isDue(r) {
			jobs = append(jobs, r.Job)
			for _, berth := range r.Berths {
				c.leads.loosened = with(c.leads.loosened, c.state.Node(berth.Node))
			}
		}
	}
	return jobs
}

// firstOwners returns the hp and budgeted heads that have the best right to the loosened nodes, and
// any that need no GPU.
func (c *Core) firstOwners() []*cluster.Job {
	if len(c.leads.loosened) == 0 {
		return nil
	}
	heads, gaps := c.holders(), c.gaps()
	heads = append(heads, gaps.takers(slices.Values(c.leads.withoutGPUs))...)
	if gaps.openTo(work.HP) {
		heads = append(heads, gaps.takers(slices.Values(c.leads.hp))...)
	}
	if gaps.openTo(work.Budgeted) {
		heads = slices.Concat(heads, gaps.takers(slices.Values(c.leads.debug)), c.bestPlaced(gaps, work.Budgeted))
	}
	return heads
}

// firstOthers does the same for spot and unallocated jobs.
func (c *Core) firstOthers() (heads []*cluster.Job) {
	gaps := c.gaps()
	if gaps.openTo(work.Spot) {
		heads = gaps.takers(slices.Values(c.leads.spot))
	}
	if gaps.openTo(work.Unallocated) {
		heads = append(heads, c.bestPlaced(gaps, work.Unallocated)...)
	}
	return heads
}

func (c *Core) bestPlaced(gaps gaps, class work.Class) (heads []*cluster.Job) {
	for _, home := range c.state.Pools() {
		if slices.Contains(c.leads.roaming, home) || len(c.leads.loosenedIn(home)) > 0 {
			heads = append(heads, gaps.takers(c.standings(home, class).Queues())...)
		}
	}
	return heads
}

// withClaimants adds the aged jobs that some must not pass, and returns each head once.
func (c *Core) withClaimants(jobs []*cluster.Job) []*cluster.Job {
	var organizations []*cluster.Budget
	for _, j := range jobs {
		if claims := c.limitClaims.on(j); len(claims) > 0 && !slices.Contains(organizations, j.Payer.Root()) {
			organizations = append(organizations, j.Payer.Root())
			for _, claim := range claims {
				jobs = append(jobs, claim.job)
			}
		}
	}
	slices.SortFunc(jobs, func(a, b *cluster.Job) int { return cmp.Compare(a.ID, b.ID) })
	return slices.DeleteFunc(slices.Compact(jobs), notHead)
}
