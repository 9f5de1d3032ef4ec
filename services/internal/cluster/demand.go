package cluster

import (
	"cmp"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/config"
	"github.com/ebb-scheduler/ebb/services/internal/unit"
	"github.com/ebb-scheduler/ebb/services/internal/work"
)

// tally adds the job to every running total that it belongs in, or with -1 takes it out.
func (j *Job) tally(sign unit.GPUs) {
	gpus := sign * j.GPUs()
	claims := j.Hold != nil || j.Attempt != nil
	if claims {
		j.Pool.claimed[j.Class] += gpus
		j.Pool.claimants[j.Class] += int(sign)
	}
	if claims && j.Class == work.HP {
		for b := range j.Payer.Lineage() {
			b.HP += gpus
		}
	}
	if (claims || j.Queued()) && j.Class.Owner() {
		org := int(j.Payer.Organization())
		for len(j.Pool.wanted) <= org {
			j.Pool.wanted = append(j.Pool.wanted, 0)
		}
		j.Pool.wanted[org] += gpus
	}
}

// Demand is owner demand in one pool, indexed by the id of the organization.
type Demand []unit.GPUs

// Total returns the sum over all organizations.
func (d Demand) Total() (total unit.GPUs) {
	for _, gpus := range d {
		total += gpus
	}
	return total
}

// OwnerDemand returns the hp and budgeted work in the pool that is running or could run, each job
// once. A job that is backing off, is held back by an hp_limit, or is too large for the nodes that
// are ready is not demand. The result reuses the memory of into.
func (p *Pool) OwnerDemand(into Demand) Demand {
	demand := append(into[:0], p.wanted...)
	var limited []*Queue
	for _, q := range p.state.queues {
		switch {
		case !q.Class.Owner() || q.Worker.GPUs == 0:
		case q.home.readyCouldHold(q.Worker) < q.Workers:
			if q.home == p {
				demand[q.Head().Payer.Organization()] -= unit.GPUs(q.Len()) * q.GPUs()
			}
		case q.Class == work.HP && q.Head().Payer.limited():
			limited = append(limited, q)
		}
	}
	if len(limited) == 0 {
		return demand
	}
	// What is left of each limit goes to the oldest queues, in whichever pool they wait.
	slices.SortFunc(limited, func(a, b *Queue) int { return cmp.Compare(a.Head().ID, b.Head().ID) })
	promised := map[*Budget]unit.GPUs{}
	for _, q := range limited {
		payer, waiting := q.Head().Payer, unit.GPUs(q.Len())
		allowed := waiting
		for b := range payer.Lineage() {
			allowed = min(allowed, max(0, b.HPLimit-b.HP-promised[b])/q.GPUs())
		}
		for b := range payer.Lineage() {
			promised[b] += allowed * q.GPUs()
		}
		if q.home == p {
			demand[payer.Organization()] -= (waiting - allowed) * q.GPUs()
		}
	}
	return demand
}

// limited needs no look at the ancestors, since no budget's limit is above its parent's.
func (b *Budget) limited() bool { return b.HPLimit != config.Unlimited }

// ownerMix sums the GPUs that owners have asked for, forgetting over some hundreds of jobs.
type ownerMix struct{ all, subNode float64 }

func (m *ownerMix) add(j *Job, node work.Resources) {
	const kept = 0.998
	if !j.Class.Owner() {
		return
	}
	m.all, m.subNode = kept*m.all+j.GPUs().Float(), kept*m.subNode
	if j.Worker.GPUs < node.GPUs {
		m.subNode += j.GPUs().Float()
	}
}

// SubNodeShare returns how much of what owners have lately asked for was in workers smaller than
// the pool's largest node.
func (p *Pool) SubNodeShare() float64 {
	if p.submitted.all == 0 {
		return 1
	}
	return p.submitted.subNode / p.submitted.all
}
