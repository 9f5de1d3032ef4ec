package plan

import (
	"cmp"
	"math"
	"slices"

	"github.com/tidwall/btree"

	"github.com/ebb-scheduler/ebb/services/internal/money"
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
	}
	s.chooseOnly(r.best.victims)
	p := s.plan()
	if r.second != nil {
		p.NextBest = r.second.cost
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
	for _, c := range s.candidates {
		s.choose(c, false)
	}
	for _, c := range victims {
		s.choose(c, true)
	}
}

func (s *survey) tryEachSite(r *ranking) {
	for _, st := range s.sites {
		victims, _ := st.cheapestSet(1, fullPrice)
		var total money.Micros
		for _, c := range victims {
			total += c.Cost
		}
		r.add(victims, total)
	}
	// Victims that cost nothing may have come along without being needed.
	s.chooseOnly(r.best.victims)
	s.spare()
	r.best.victims, r.best.cost = s.chosen()
}

// tryGreedily fills the gang twice: once as if a victim's other nodes were of no use, and once
// sharing its cost over the nodes that it would clear.
func (s *survey) tryGreedily(r *ranking) {
	missing := float64(s.shape.Workers - s.fits)
	shared := func(c *candidate) float64 { return float64(c.Cost) / max(1, min(float64(len(c.parts)), missing)) }
	for _, price := range []pricing{fullPrice, shared} {
		s.chooseOnly(nil)
		s.complete(price)
		s.spare()
		r.add(s.chosen())
	}
}

// An offer is the cheapest way, per worker, to make more room on one site.
type offer struct {
	site      *site
	order     int
	victims   []*candidate
	perWorker float64
	workers   int
}

// complete adds victims, always where a worker is cheapest, until the job fits.
func (s *survey) complete(price pricing) {
	offers := btree.NewBTreeGOptions(func(a, b *offer) bool {
		return cmp.Or(cmp.Compare(a.perWorker, b.perWorker), a.order-b.order) < 0
	}, btree.Options{NoLocks: true})
	standing := make(map[*site]*offer, len(s.sites))
	renew := func(o *offer) {
		offers.Delete(o)
		if o.quote(s.shape.Workers-s.fits, price); o.workers > 0 {
			offers.Set(o)
		}
	}
	for order, st := range s.sites {
		standing[st] = &offer{site: st, order: order}
		renew(standing[st])
	}
	for !s.enough() {
		best, _ := offers.Min()
		if best.workers > s.shape.Workers-s.fits {
			renew(best) // it was priced for more workers than are still missing
			continue
		}
		victims := best.victims
		for _, c := range victims {
			s.choose(c, true)
		}
		for _, c := range victims {
			for _, t := range c.parts {
				if t.site != best.site {
					renew(standing[t.site])
				}
			}
		}
		renew(best)
	}
}

// maxStride bounds how many more workers on one node an offer looks ahead.
const maxStride = 16

func (o *offer) quote(missing int, price pricing) {
	o.victims, o.perWorker, o.workers = nil, math.Inf(1), 0
	for more := 1; more <= min(missing, o.site.most-o.site.fits, maxStride); more++ {
		victims, total := o.site.cheapestSet(o.site.fits+more, price)
		if perWorker := total / float64(more); perWorker < o.perWorker {
			o.victims, o.perWorker, o.workers = victims, perWorker, more
		}
	}
}

// spare lets every victim stay that the job fits without, the dearest first.
func (s *survey) spare() {
	victims, _ := s.chosen()
	slices.SortStableFunc(victims, func(a, b *candidate) int { return cmp.Compare(b.Cost, a.Cost) })
	for _, c := range victims {
		if s.choose(c, false); !s.enough() {
			s.choose(c, true)
		}
	}
}
