package simulator

import (
	"cmp"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A change is an owner job beginning or ending.
type change struct {
	at           time.Duration
	pool         work.Pool
	organization work.BudgetID // 0 for none
	gpus         unit.GPUs
}

// sortChanges puts them in order of time, with ends before beginnings.
func sortChanges(changes []change) {
	slices.SortStableFunc(changes, func(a, b change) int {
		return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.gpus, b.gpus))
	})
}

// A meter follows one pool's demand, by the id of the organization. Id 0 is the whole pool.
type meter []event.OrganizationDemand

func (m *meter) add(c change) {
	for len(*m) <= int(c.organization) {
		*m = append(*m, event.OrganizationDemand{Organization: work.BudgetID(len(*m))})
	}
	for _, id := range slices.Compact([]work.BudgetID{0, c.organization}) {
		d := &(*m)[id]
		d.Level += c.gpus
		d.Peak = max(d.Peak, d.Level)
	}
}

func (m *meter) sample(pool work.Pool) event.DemandSampled {
	s := event.DemandSampled{Pool: pool}
	for i, d := range *m {
		(*m)[i].Peak = d.Level
		if i == 0 {
			s.Level, s.Peak = d.Level, d.Peak
		} else if d.Peak > 0 {
			s.Organizations = append(s.Organizations, d)
		}
	}
	return s
}
