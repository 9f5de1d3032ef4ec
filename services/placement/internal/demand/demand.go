// Package demand measures how many GPUs the owner jobs in each pool hold or wait for. It writes samples of that demand
// to the event log, for use in forecasts.
package demand

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/commit"
)

// A Sampler is the part of placement that measures demand.
type Sampler struct {
	*commit.Builder
	// SampledAt is the time of the log's last sample.
	SampledAt time.Time

	levels map[*cluster.Pool]*level
	peaks  map[work.Pool]*peak
}

// NewSampler returns that of an empty log.
func NewSampler(b *commit.Builder) *Sampler {
	return &Sampler{Builder: b, levels: map[*cluster.Pool]*level{}, peaks: map[work.Pool]*peak{}}
}

// Apply folds an event, after the cluster's state has.
func (s *Sampler) Apply(at time.Time, e event.Event) {
	if _, ok := e.(event.DemandSampled); ok {
		s.SampledAt = at
	}
	s.Invalidate()
}

// Of returns the owners' demand in a pool now.
func (s *Sampler) Of(pool *cluster.Pool) unit.GPUs { return s.current(pool).total }

// Lends reports whether a pool has GPUs to lend.
func Lends(pool *cluster.Pool) bool { return pool.Name != work.NoGPU && pool.Offers() }

// A level caches a pool's owner demand between events.
type level struct {
	byOrganization cluster.Demand
	total          unit.GPUs
	valid          bool
}

func (s *Sampler) current(pool *cluster.Pool) *level {
	d := s.levels[pool]
	if d == nil {
		d = &level{}
		s.levels[pool] = d
	}
	if !d.valid {
		d.byOrganization = pool.OwnerDemand(d.byOrganization)
		d.total, d.valid = d.byOrganization.Total(), true
	}
	return d
}

// Invalidate has demand measured again when it is next asked for.
func (s *Sampler) Invalidate() {
	for _, pool := range s.State.Pools() {
		if d := s.levels[pool]; d != nil {
			d.valid = false
		}
	}
}

// A peak is the highest demand in a pool since its last sample.
type peak struct {
	byOrganization cluster.Demand
	total          unit.GPUs
}

// NotePeaks raises the peaks to the present demand.
func (s *Sampler) NotePeaks() {
	for _, pool := range s.State.Pools() {
		p, d := s.peaks[pool.Name], s.current(pool)
		if p == nil {
			p = &peak{}
			s.peaks[pool.Name] = p
		}
		p.total = max(p.total, d.total)
		for org, gpus := range d.byOrganization {
			if org == len(p.byOrganization) {
				p.byOrganization = append(p.byOrganization, 0)
			}
			p.byOrganization[org] = max(p.byOrganization[org], gpus)
		}
	}
}

// NextSample falls on a multiple of the interval, except that the first is taken at once.
func (s *Sampler) NextSample() time.Time {
	if !slices.ContainsFunc(s.State.Pools(), Lends) {
		return time.Time{}
	}
	if s.SampledAt.IsZero() {
		return s.Now
	}
	every := s.State.Config.Spot.RefreshEvery
	return s.SampledAt.Truncate(every).Add(every)
}

// Sample records the demand in each pool, and passes each pool on as it does.
func (s *Sampler) Sample(sampled func(*cluster.Pool)) {
	s.NotePeaks()
	for _, pool := range s.State.Pools() {
		if !Lends(pool) {
			continue
		}
		p, d := s.peaks[pool.Name], s.current(pool)
		sample := event.DemandSampled{
			Pool:            pool.Name,
			Capacity:        pool.Capacity,
			Level:           d.total,
			Peak:            p.total,
			LongestSpotWait: s.longestSpotWait(pool),
		}
		for org, highest := range p.byOrganization {
			if highest > 0 {
				sample.Organizations = append(sample.Organizations,
					event.OrganizationDemand{
						Organization: work.BudgetID(org), Level: d.byOrganization[org], Peak: highest,
					})
			}
		}
		s.Emit(sample)
		sampled(pool)
		p.total = d.total
		copy(p.byOrganization, d.byOrganization)
	}
}

func (s *Sampler) longestSpotWait(pool *cluster.Pool) (longest time.Duration) {
	for _, q := range s.State.Queues.All() {
		if head := q.Head(); q.Class == work.Spot && head.Pool == pool && s.State.Spending.Short(head) == nil {
			longest = max(longest, s.Now.Sub(head.WaitingSince))
		}
	}
	return longest
}
