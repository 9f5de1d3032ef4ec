package generate

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// The real trace has 84 organizations on 10,412 GPUs. A few large ones use every model, and most
// of the others keep to one.
const (
	gpusPerOrganization = 124 * unit.GPU
	fewestOrganizations = 8
	mostOrganizations   = 84
	largeOrganizations  = 4
	sizeSkew            = 1.3 // the exponent of Zipf's law
	awayFromHome        = 0.4 // how much a large organization uses another pool
)

type organization struct {
	name  string
	size  float64
	large bool
	home  *pool

	busiestHour float64
	dailySwing  float64 // above and below its mean
	weekend     float64 // as a share of a weekday
}

func newOrganizations(random *rand.Rand, pools []*pool) []organization {
	var capacity unit.GPUs
	for _, p := range pools {
		capacity += p.capacity
	}
	between := func(low, high float64) float64 { return low + (high-low)*random.Float64() }
	organizations := make([]organization,
		min(max(int(capacity.Float()/gpusPerOrganization.Float()+0.5), fewestOrganizations), mostOrganizations))
	for rank := range organizations {
		o := organization{
			name: fmt.Sprintf("org-%02d", rank+1), size: math.Pow(float64(rank+1), -sizeSkew),
			large: rank < largeOrganizations, home: pools[rank%len(pools)],
			busiestHour: between(11, 18), dailySwing: between(0.5, 0.95), weekend: between(0.3, 0.9),
		}
		if rank%3 == 2 { // it runs its batches by night, all week
			o.busiestHour, o.weekend = between(0, 4), between(0.9, 1.2)
		}
		organizations[rank] = o
	}
	return organizations
}

// sharesOf divides a pool's demand between the organizations.
func sharesOf(p *pool, organizations []organization) []float64 {
	shares, total := make([]float64, len(organizations)), 0.0
	for i, o := range organizations {
		if o.home == p {
			shares[i] = o.size
		} else if o.large {
			shares[i] = o.size * awayFromHome
		}
		total += shares[i]
	}
	for i := range shares {
		shares[i] /= total
	}
	return shares
}

// activity returns how fast it submits at a time, relative to its mean over a week.
func (o organization) activity(at time.Time) float64 {
	level := 1 + o.dailySwing*math.Cos(2*math.Pi*(float64(at.Hour())-o.busiestHour)/24)
	if weekday := at.Weekday(); weekday == time.Saturday || weekday == time.Sunday {
		level *= o.weekend
	}
	return level * 7 / (5 + 2*o.weekend)
}
