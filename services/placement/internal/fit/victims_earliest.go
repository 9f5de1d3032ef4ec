package fit

import (
	"cmp"
	"slices"
)

// EarliestFirst is the baselines' choice of victims. Idle GPUs are used first. Each worker that
// is left goes to the first node that can hold it, where attempts are evicted in the order in
// which they were placed until it fits. It returns nil if the job cannot be made to fit.
func EarliestFirst(need Need) *Plan {
	s := newSurvey(need)
	if s == nil {
		return nil
	}
	for _, st := range s.sites {
		slices.SortStableFunc(st.tenants, func(a, b *tenant) int {
			return cmp.Or(a.PlacedAt.Compare(b.PlacedAt), cmp.Compare(a.ID.Job, b.ID.Job))
		})
		for _, t := range st.tenants {
			if s.enough() || st.fits == st.most {
				break
			}
			s.choose(t.candidate, true)
		}
	}
	return s.plan()
}
