package figures

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/replay"
)

// BudgetFigures are the part of a summary that only a workload with budgeted or unallocated jobs has.
type BudgetFigures struct {
	OwedDelivered      *float64 `json:"owed_delivered"`
	OwedDeliveredWorst *float64 `json:"owed_delivered_worst"`
	DebugWaitP90       *float64 `json:"debug_wait_p90"`
	BudgetedWaitMean   *float64 `json:"budgeted_wait_mean"`
	// LargeJobsStarted counts those of the warm-up too, since they may wait for days.
	LargeJobsStarted *float64 `json:"large_jobs_started"`
	// UnallocatedShare is of the GPU time that jobs held.
	UnallocatedShare *float64 `json:"unallocated_share"`

	LostResumable    Loss `json:"lost_resumable"`
	LostNotResumable Loss `json:"lost_not_resumable"`

	Teams []Team  `json:"teams"`
	Waits []Waits `json:"waits"`
}

// A Loss is the work that the evictions within the window cost some jobs.
type Loss struct {
	Evictions int      `json:"evictions"`
	GPUHours  float64  `json:"gpu_hours"`
	Share     *float64 `json:"share"` // of the GPU time that all jobs held
}

// These do not follow the config, so that the runs of a sweep are judged on the same jobs.
const (
	debugGPUs, debugRuntime = 2 * unit.GPU, 15 * time.Minute
	largeGPUs               = 64 * unit.GPU
)

// isDebug goes by what the job declared, whatever the cap on protection made of it.
func isDebug(j replay.Job) bool {
	return j.Class == work.Budgeted && j.TotalGPUs() <= debugGPUs && j.MinRuntime != nil &&
		*j.MinRuntime <= debugRuntime
}

func measureBudgets(nodes []work.Inventory, jobs []replay.Job, tree config.Budgets, w Window) *BudgetFigures {
	b := &BudgetFigures{Waits: measureWaits(jobs, w)}
	b.measureDelivery(nodes, jobs, tree, w)
	b.measureStarts(jobs, w)
	b.measureUse(jobs, w)
	return b
}

func (b *BudgetFigures) measureStarts(jobs []replay.Job, w Window) {
	var debugWaits, budgetedWaits []float64
	var large, largeStarted float64
	for _, j := range jobs {
		if j.Class != work.Budgeted || j.Submit >= w.To {
			continue
		}
		if j.TotalGPUs() >= largeGPUs {
			large++
			if len(j.Attempts) > 0 {
				largeStarted++
			}
		}
		if j.Submit < w.From {
			continue
		}
		budgetedWaits = append(budgetedWaits, wait(j, w.To).Seconds())
		if isDebug(j) {
			debugWaits = append(debugWaits, firstWait(j, w.To).Seconds())
		}
	}
	b.DebugWaitP90, b.BudgetedWaitMean, b.LargeJobsStarted = percentile(debugWaits, 0.9), mean(budgetedWaits),
		share(largeStarted, large)
}

func (b *BudgetFigures) measureUse(jobs []replay.Job, w Window) {
	var held, unallocated float64
	for _, j := range jobs {
		hours, loss := heldHours(j, w), &b.LostResumable
		held += hours
		if j.Class == work.Unallocated {
			unallocated += hours
		}
		if j.NoRequeue {
			loss = &b.LostNotResumable
		}
		for _, a := range j.Attempts {
			if a.Outcome == replay.Evicted && w.contains(a.End) {
				loss.Evictions++
				loss.GPUHours += j.GPUsOf(a).Hours(a.Lost)
			}
		}
	}
	b.UnallocatedShare = share(unallocated, held)
	for _, loss := range []*Loss{&b.LostResumable, &b.LostNotResumable} {
		loss.Share, loss.GPUHours = share(loss.GPUHours, held), round(loss.GPUHours, 1)
	}
}
