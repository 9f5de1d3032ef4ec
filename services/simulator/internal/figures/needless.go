package figures

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/replay"
)

// A level is a number of GPUs from a time on.
type level struct {
	from time.Duration
	gpus unit.GPUs
}

// needlessEvictions counts the victims whose GPUs were still free where they had been, once
// everything of that instant had happened.
func needlessEvictions(nodes []work.Inventory, jobs []replay.Job) (needless int) {
	free := freeOverTime(nodes, jobs)
	for _, j := range jobs {
		for _, a := range j.Attempts {
			if a.Outcome != replay.Evicted {
				continue
			}
			needed, fits := map[work.NodeName]unit.GPUs{}, true
			for _, node := range a.Nodes {
				levels := free[node]
				after := sort.Search(len(levels), func(i int) bool { return levels[i].from > a.End })
				needed[node] += j.GPUs
				fits = fits && needed[node] <= levels[after-1].gpus
			}
			if fits {
				needless++
			}
		}
	}
	return needless
}

func freeOverTime(nodes []work.Inventory, jobs []replay.Job) map[work.NodeName][]level {
	changes := map[work.NodeName][]level{}
	for _, n := range nodes {
		changes[n.Node] = []level{{0, n.Capacity().GPUs}}
	}
	for _, j := range jobs {
		for _, a := range j.Attempts {
			for _, node := range a.Nodes {
				changes[node] = append(changes[node], level{a.Start, -j.GPUs}, level{a.End, j.GPUs})
			}
		}
	}
	for _, levels := range changes {
		slices.SortFunc(levels, func(a, b level) int { return cmp.Compare(a.from, b.from) })
		for i := 1; i < len(levels); i++ {
			levels[i].gpus += levels[i-1].gpus
		}
	}
	return changes
}
