package fit

import (
	"cmp"
	"math"

	"github.com/tidwall/btree"
)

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
	renew := func(o *offer) {
		if o.workers > 0 {
			offers.Delete(o)
		}
		s.quote(o, price)
		if o.workers > 0 {
			offers.Set(o)
		}
	}
	for order, st := range s.sites {
		st.offer = offer{site: st, order: order}
		renew(&st.offer)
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
					renew(&t.site.offer)
				}
			}
		}
		renew(best)
	}
}

// maxStride bounds how many more workers on one node an offer looks ahead.
const maxStride = 16

func (s *survey) quote(o *offer, price pricing) {
	o.victims, o.perWorker, o.workers = nil, math.Inf(1), 0
	for more := 1; more <= min(s.shape.Workers-s.fits, o.site.most-o.site.fits, maxStride); more++ {
		victims, total := s.search.cheapestSet(o.site, o.site.fits+more, price)
		if perWorker := total / float64(more); perWorker < o.perWorker {
			o.victims, o.perWorker, o.workers = victims, perWorker, more
		}
	}
}
