package cluster

import (
	"math"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Unbounded is the stake of a priced job whose promise has no end. It fits under no limit.
const Unbounded money.Micros = math.MaxInt64

// Stake returns what would be promised to a job that started in a pool now.
func (s *Spending) Stake(spec *work.Spec, pool *Pool) money.Micros {
	price := s.Price(spec.Shape, pool, s.now)
	promise, ends := Promise(spec)
	if !ends && price > 0 && spec.GPUs() > 0 {
		return Unbounded
	}
	return price.For(spec.GPUs(), promise+grace(spec)+time.Second-1)
}

// LeastStake returns the stake in the cheapest pool that suits the job, or 0 if none does.
func (s *Spending) LeastStake(spec *work.Spec) money.Micros {
	var stakes []money.Micros
	for _, pool := range s.fleet.pools {
		if pool.Suits(spec.Shape) {
			stakes = append(stakes, s.Stake(spec, pool))
		}
	}
	if len(stakes) == 0 {
		return 0
	}
	return slices.Min(stakes)
}

// Affords reports whether the spending limits over a waiting job let it start in a pool.
func (s *Spending) Affords(j *Job, pool *Pool) bool {
	return !j.Payer.Capped() || s.shortOf(j.Payer, s.Stake(&j.Spec, pool)) == nil
}

// Short returns the nearest budget whose spending limit keeps a waiting job out of every pool, or nil.
func (s *Spending) Short(j *Job) *Budget {
	if !j.Payer.Capped() {
		return nil
	}
	return s.shortOf(j.Payer, s.LeastStake(&j.Spec))
}

func (s *Spending) shortOf(payer *Budget, stake money.Micros) *Budget {
	for b := range payer.Lineage() {
		if stake > s.Left(b) {
			return b
		}
	}
	return nil
}

// Outgrown returns the nearest budget whose whole limit is less than a stake, or nil.
func (b *Budget) Outgrown(stake money.Micros) *Budget {
	for at := range b.Lineage() {
		if stake > at.SpendingLimit {
			return at
		}
	}
	return nil
}
