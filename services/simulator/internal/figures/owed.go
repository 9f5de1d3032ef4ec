package figures

import (
	"maps"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/replay"
)

// A Team is what the jobs that name one budget were owed and had within the window, in GPU-hours.
type Team struct {
	Budget string `json:"budget"`
	// Share is its part of all GPUs.
	Share       float64 `json:"share"`
	Owed        float64 `json:"owed_gpu_hours"`
	Delivered   float64 `json:"delivered_gpu_hours"`
	Unallocated float64 `json:"unallocated_gpu_hours"`
	// OwedDelivered is reckoned pool by pool: a surplus of one model makes up for no lack of another.
	OwedDelivered *float64 `json:"owed_delivered"`

	met float64 // the owed GPU-hours that were delivered
}

// An account is a budget in a pool.
type account struct {
	budget string
	pool   work.Pool
}

func (b *BudgetFigures) measureDelivery(nodes []work.Inventory, jobs []replay.Job, tree config.Budgets, w Window) {
	teams, charged, active := map[string]*Team{}, map[account][]*replay.Job{}, map[string]bool{}
	for i, j := range jobs {
		if j.Class == work.Spot {
			continue
		}
		if teams[j.Budget] == nil {
			teams[j.Budget] = &Team{Budget: j.Budget}
		}
		if j.Class == work.Unallocated {
			teams[j.Budget].Unallocated += heldHours(j, w)
			continue
		}
		a := account{j.Budget, j.Pool}
		charged[a], active[j.Budget] = append(charged[a], &jobs[i]), true
	}

	capacity, total := map[work.Pool]unit.GPUs{}, unit.GPUs(0)
	for _, n := range nodes {
		capacity[n.Pool], total = capacity[n.Pool]+n.Capacity().GPUs, total+n.Capacity().GPUs
	}
	for _, pool := range slices.Sorted(maps.Keys(capacity)) {
		parts := partsOfPool(tree, pool, active)
		for _, team := range teams {
			gpus := parts[team.Budget] * capacity[pool].Float()
			team.Share += gpus / max(1, total.Float())
			team.settle(charged[account{team.Budget, pool}], gpus, w)
		}
	}
	b.sumUp(teams)
}

// settle adds what the team's jobs in one pool were owed, where its share is so many GPUs.
func (t *Team) settle(jobs []*replay.Job, gpus float64, w Window) {
	if len(jobs) == 0 {
		return
	}
	var owed, delivered float64
	for _, wanted := range hourlyDemand(jobs, w) {
		owed += min(wanted.Hours(), gpus)
	}
	for _, j := range jobs {
		delivered += heldHours(*j, w)
	}
	t.Owed, t.Delivered, t.met = t.Owed+owed, t.Delivered+delivered, t.met+min(owed, delivered)
}

func (b *BudgetFigures) sumUp(teams map[string]*Team) {
	var owed, met float64
	b.Teams = []Team{}
	for _, path := range slices.Sorted(maps.Keys(teams)) {
		t := teams[path]
		owed, met = owed+t.Owed, met+t.met
		t.OwedDelivered = share(t.met, t.Owed)
		if t.OwedDelivered != nil && (b.OwedDeliveredWorst == nil || *t.OwedDelivered < *b.OwedDeliveredWorst) {
			b.OwedDeliveredWorst = t.OwedDelivered
		}
		t.Share, t.Owed, t.Delivered, t.Unallocated = round(t.Share, 4), round(t.Owed, 1), round(t.Delivered, 1),
			round(t.Unallocated, 1)
		b.Teams = append(b.Teams, *t)
	}
	b.OwedDelivered = share(met, owed)
}

// partsOfPool returns, by path, the part of a pool that is for each budget's own jobs. As in fair
// share, those of a parent stand as one more child with one share, if it has any that are charged.
func partsOfPool(tree config.Budgets, pool work.Pool, active map[string]bool) map[string]float64 {
	tree = tree.Identify(nil, 0)
	childShares := map[work.BudgetID]config.Share{}
	for _, b := range tree {
		childShares[b.Parent] += b.ShareIn(pool)
	}
	withDescendants, own := map[work.BudgetID]float64{0: 1}, map[string]float64{}
	partFor := func(share config.Share, parent work.BudgetID) float64 {
		return withDescendants[parent] * float64(share) / float64(max(1, childShares[parent]))
	}
	for _, b := range tree {
		withDescendants[b.ID] = partFor(b.ShareIn(pool), b.Parent)
		if _, isParent := childShares[b.ID]; active[b.Path] || !isParent {
			childShares[b.ID] += config.OneShare
			own[b.Path] = partFor(config.OneShare, b.ID)
		}
	}
	return own
}

// hourlyDemand returns the GPU time for which jobs were queued or running, in each whole hour from
// the start of the window.
func hourlyDemand(jobs []*replay.Job, w Window) []unit.GPUTime {
	hours := int((w.To - w.From) / time.Hour)
	demand, carried := make([]unit.GPUTime, hours), make([]unit.GPUs, hours)
	// A change counts for the rest of its own hour, and is carried into all later ones.
	change := func(at time.Duration, gpus unit.GPUs) {
		since := max(0, at-w.From)
		if hour := int(since / time.Hour); hour < hours {
			demand[hour] += gpus.For(time.Hour - since%time.Hour)
			carried[hour] += gpus
		}
	}
	for _, j := range jobs {
		change(j.Submit, j.TotalGPUs())
		change(max(j.Submit, j.End(w.To)), -j.TotalGPUs())
	}
	var level unit.GPUs
	for hour := range demand {
		demand[hour] += level.For(time.Hour)
		level += carried[hour]
	}
	return demand
}
