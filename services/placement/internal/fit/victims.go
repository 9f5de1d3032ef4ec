package fit

import (
	"cmp"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
)

// Cheapest chooses the victims that cost least, for the whole gang together, and none that could
// be spared. The choice is exact for one worker. It returns nil if the job cannot be made to fit.
func Cheapest(need Need) *Plan {
	s := newSurvey(need)
	if s == nil {
		return nil
	}
	var r ranking
	if need.Shape.Workers == 1 {
		s.tryEachSite(&r)
	} else {
		s.tryGreedily(&r)
		s.tryNeighbours(&r, neighbourEffort/(1+need.otherScopes))
	}
	s.chooseOnly(r.best.victims)
	p := s.plan()
	if r.second != nil {
		victims, cost := make([]Victim, len(r.second.victims)), money.Micros(0)
		for i, c := range r.second.victims {
			victims[i], cost = c.Victim, cost+c.Cost
		}
		p.passOver(cost, victims)
	}
	return p
}

// A choice is a set of victims that makes enough room.
type choice struct {
	victims []*candidate
	cost    money.Micros
}

// A ranking keeps the two cheapest different choices.
type ranking struct{ best, second *choice }

func (r *ranking) add(victims []*candidate, cost money.Micros) {
	c := &choice{victims, cost}
	switch {
	case r.best != nil && slices.Equal(victims, r.best.victims):
	case r.best == nil || cost < r.best.cost:
		r.best, r.second = c, r.best
	case r.second == nil || cost < r.second.cost:
		r.second = c
	}
}

func (s *survey) chooseOnly(victims []*candidate) {
	for _, c := range victims {
		c.wanted = true
	}
	for _, c := range s.candidates {
		s.choose(c, c.wanted)
		c.wanted = false
	}
}

func (s *survey) tryEachSite(r *ranking) {
	for _, st := range s.sites {
		victims, _ := s.search.cheapestSet(st, 1, fullPrice)
		total := st.scattering
		for _, c := range victims {
			total += c.weight
		}
		r.add(victims, total)
	}
	// Victims that cost nothing may have come along without being needed.
	s.chooseOnly(r.best.victims)
	s.spare()
	r.best.victims, r.best.cost = s.chosen()
}

// tryGreedily fills the gang as if a victim's other nodes were of no use, and if any has others,
// again sharing its cost over the nodes that it would clear.
func (s *survey) tryGreedily(r *ranking) {
	missing := float64(s.shape.Workers - s.fits)
	shared := func(c *candidate) float64 { return float64(c.weight) / max(1, min(float64(len(c.parts)), missing)) }
	prices := []pricing{fullPrice}
	if slices.ContainsFunc(s.candidates, func(c *candidate) bool { return len(c.parts) > 1 }) {
		prices = append(prices, shared)
	}
	for _, price := range prices {
		s.chooseOnly(nil)
		s.complete(price)
		s.spare()
		r.add(s.chosen())
	}
}

// neighbourEffort bounds tryNeighbours, in sites priced. On a large pool the greedy choice is
// close enough, since no one victim matters much.
const neighbourEffort = 2000

// tryNeighbours improves the best choice by one change at a time, with the rest filled in again:
// sparing one of its victims, or taking a gang that it spared.
func (s *survey) tryNeighbours(r *ranking, effort int) {
	trials := effort / len(s.sites)
	for start := (*choice)(nil); start != r.best; {
		start = r.best
		for _, c := range s.candidates {
			taken := slices.Contains(r.best.victims, c)
			if !taken && len(c.parts) == 1 {
				continue
			}
			trials--
			if trials < 0 {
				return
			}
			if taken {
				s.tryWithout(c, r)
			} else {
				s.tryWith(c, r)
			}
		}
	}
}

func (s *survey) tryWithout(c *candidate, r *ranking) {
	// Its fellows may have been chosen only because it was going anyway.
	s.chooseOnly(r.best.victims)
	s.choose(c, false)
	s.spareWhile(s.fits)
	dear := 2 * float64(r.best.cost+1)
	s.complete(func(other *candidate) float64 {
		if other == c {
			return dear
		}
		return fullPrice(other)
	})
	s.spare()
	r.add(s.chosen())
}

func (s *survey) tryWith(c *candidate, r *ranking) {
	s.chooseOnly([]*candidate{c})
	s.complete(fullPrice)
	s.spare()
	r.add(s.chosen())
}

// spare lets every victim stay that the job fits without.
func (s *survey) spare() { s.spareWhile(s.shape.Workers) }

// spareWhile lets victims stay, the dearest first, as long as that many workers fit.
func (s *survey) spareWhile(workers int) {
	victims, _ := s.chosen()
	if s.fits <= workers {
		victims = slices.DeleteFunc(victims, func(c *candidate) bool {
			return slices.ContainsFunc(c.parts, (*tenant).inTheWay)
		})
	}
	slices.SortFunc(victims, func(a, b *candidate) int { return cmp.Or(cmp.Compare(b.weight, a.weight), a.order-b.order) })
	for _, c := range victims {
		s.choose(c, false)
		if s.fits < workers {
			s.choose(c, true)
		}
	}
}
