package event

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// PastInterval is the time between imported samples. The log relies on it.
const PastInterval = 5 * time.Minute

// DemandImported is written by the demand estimator.
type DemandImported struct {
	PastDemand
	Actor string
}

// PastDemand is a pool's owner demand in all or part of one day by UTC.
type PastDemand struct {
	Pool  work.Pool
	Start time.Time // of the first sample
	DemandSeries
	Organizations []OrganizationSeries // by id
}

// A DemandSeries is the level at each sample, and the peak since the one before.
type DemandSeries struct{ Levels, Peaks []unit.GPUs }

// An OrganizationSeries is one organization's part of past demand.
type OrganizationSeries struct {
	Organization work.BudgetID
	DemandSeries
}

// Day returns the midnight that begins its day.
func (p PastDemand) Day() time.Time { return p.Start.Truncate(unit.Day) }

// At returns the time of a sample.
func (p PastDemand) At(sample int) time.Time {
	return p.Start.Add(time.Duration(sample) * PastInterval)
}

// End returns the time of the last sample.
func (p PastDemand) End() time.Time { return p.At(len(p.Levels) - 1) }

func (DemandImported) event() {}
