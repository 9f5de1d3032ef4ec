package fit

import (
	"cmp"
	"math"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// The weight that GFS gives to waste, and the period whose GPU time it is measured against.
const (
	wasteWeight = 5
	wastePeriod = 31 * unit.Day
)

// LeastWaste is GFS's choice of victims, made for one worker after another. On each node it spares
// attempts, the most wasteful first, while enough room remains. It takes the node where the pool's
// eviction rate and the waste come out lowest. It returns nil if the job cannot be made to fit.
func LeastWaste(need Need) *Plan {
	s := newSurvey(need)
	if s == nil {
		return nil
	}
	terms := need.Pool.CostModel().Terms
	waste := func(t *tenant) float64 {
		if !t.Started() {
			return 0
		}
		return t.Job.GPUs().Hours(terms.LostWork(t.AsVictim(need.Now)))
	}
	for _, st := range s.sites {
		slices.SortStableFunc(st.tenants, func(a, b *tenant) int { return cmp.Compare(waste(b), waste(a)) })
	}
	score := func(victims []*tenant) float64 {
		evicted, wasted := float64(need.Pool.SpotEvicted+len(victims)), 0.0
		for _, t := range victims {
			wasted += waste(t)
		}
		return evicted/(evicted+float64(need.Pool.SpotCompleted)) +
			wasteWeight*wasted/max(1, need.Pool.Capacity.Hours(wastePeriod))
	}
	for !s.enough() {
		var best []*tenant
		lowest := math.Inf(1)
		for _, st := range s.sites {
			if victims := st.unspared(); len(victims) > 0 && score(victims) < lowest {
				best, lowest = victims, score(victims)
			}
		}
		for _, t := range best {
			s.choose(t.candidate, true)
		}
	}
	return s.plan()
}

// unspared returns who must still leave for the site to hold one more worker, after sparing the
// tenants in their order while it would. It returns none if the site is full.
func (st *site) unspared() (victims []*tenant) {
	if st.fits == st.most {
		return nil
	}
	present := slices.DeleteFunc(slices.Clone(st.tenants), func(t *tenant) bool { return t.chosen })
	for _, t := range present {
		t.leave()
	}
	for _, t := range present {
		t.stay()
		if st.room.Fits(st.need) <= st.fits {
			t.leave()
			victims = append(victims, t)
		}
	}
	for _, t := range victims {
		t.stay()
	}
	return victims
}
