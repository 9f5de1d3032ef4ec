// Package cost defines the cost model, which gives the price of an eviction. The preemption-cost service publishes the
// model, and the placement service evaluates it.
package cost

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Model prices evictions in one pool.
type Model struct {
	Revision       uint64 // 0 for the model that stands until one is published
	Pool           work.Pool
	LedgerPosition uint64
	Terms
	Risks []NodeRisk // the healthiest first
}

// A NodeRisk is a node that has failed lately, or under gfs, one that has evicted spot work.
type NodeRisk struct {
	Node   work.NodeName
	Health float64 // from 0 to 1
	// ReopensAt is the circuit breaker: the node takes no spot work before then.
	ReopensAt time.Time
}

// Terms are a model's numbers.
type Terms struct {
	Eviction        money.Micros  // for disturbing a job at all
	LostGPUHour     money.Micros  // for work that must be done again
	BrokenGuarantee money.Micros  // besides the charge that is waived
	CheckpointEvery time.Duration // of a job that reports none
	Restart         time.Duration // likewise, from placement until it is working
	Launch          time.Duration // the part of Restart that is from placement to start
	ReportedEvery   time.Duration // the usual interval of jobs that report; 0 until it is learnt
}

// What a disturbed job and a broken promise are worth, in lost work on one GPU.
const (
	evictionWorth = 20 * time.Minute
	brokenWorth   = time.Hour
)

// Presume returns the terms that follow from the config alone. An hour of a GPU is worth what
// spot users pay for it; where they pay nothing it is worth one unit, so that victims still differ.
func Presume(c config.Config, pool work.Pool, at time.Time) Terms {
	hour := c.Prices.Price(at, work.Spot, pool, c.Spot.Guarantees[0])
	if hour == 0 {
		hour = money.Unit
	}
	return Terms{
		Eviction:        hour.For(unit.GPU, evictionWorth),
		LostGPUHour:     hour,
		BrokenGuarantee: hour.For(unit.GPU, brokenWorth),
		CheckpointEvery: c.Jobs.CheckpointEvery,
		Restart:         c.Jobs.RestartCost,
	}
}
