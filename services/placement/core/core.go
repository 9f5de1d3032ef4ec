// Package core holds the placement service's logic. It decides where each job runs, and which jobs are evicted to make
// room.
//
// The core itself only dispatches. It sends each command to the component that handles it, and each event to every
// component. It has no clock, goroutines or I/O, so methods that make decisions take the time as an argument. The
// resulting events are applied at once, by the same Apply method that replays the log. Take returns those events so
// that the caller can commit them.
package core

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/attempts"
	"github.com/ebb-scheduler/ebb/services/placement/internal/claims"
	"github.com/ebb-scheduler/ebb/services/placement/internal/commit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/configs"
	"github.com/ebb-scheduler/ebb/services/placement/internal/demand"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fleet"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fleet/liveness"
	"github.com/ebb-scheduler/ebb/services/placement/internal/intake"
	"github.com/ebb-scheduler/ebb/services/placement/internal/reservations"
	"github.com/ebb-scheduler/ebb/services/placement/internal/scaling"
	"github.com/ebb-scheduler/ebb/services/placement/internal/scheduler"
	"github.com/ebb-scheduler/ebb/services/placement/internal/scheduler/planner"
	"github.com/ebb-scheduler/ebb/services/placement/internal/scheduler/thrash"
)

// Core is placement's state.
type Core struct {
	commit    *commit.Builder
	intake    *intake.Intake
	fleet     *fleet.Fleet
	attempts  *attempts.Tracker
	deadlines *attempts.Deadlines
	claims    *claims.Claims
	demand    *demand.Sampler
	planner   *planner.Planner
	scheduler *scheduler.Scheduler
	thrash    *thrash.Guard
	scaler    *scaling.Scaler

	reservations *reservations.Keeper
}

// New returns the core of an empty log.
func New() *Core {
	b, heard := &commit.Builder{State: cluster.New()}, &liveness.Monitor{}
	c := &Core{commit: b, claims: claims.New(b), demand: demand.NewSampler(b), thrash: thrash.NewGuard(b)}
	c.attempts = attempts.NewTracker(b, c.claims)
	c.deadlines = attempts.NewDeadlines(b, c.attempts, heard)
	c.intake = intake.New(b, c.attempts)
	c.fleet = fleet.New(b, heard, c.attempts, c.deadlines, c.claims)
	c.planner = planner.New(b, c.demand)
	c.scheduler = scheduler.New(b, c.planner, c.claims)
	c.scaler = scaling.New(b, c.claims)
	c.reservations = reservations.New(b)
	b.Fold = c.Apply
	return c
}

// State returns the cluster's state, for reading.
func (c *Core) State() *cluster.State { return c.commit.State }

// Apply folds one event that was committed at a time.
func (c *Core) Apply(at time.Time, e event.Event) error {
	if err := c.State().Apply(at, e); err != nil {
		return err
	}
	c.tellParts(at, e)
	return nil
}

func (c *Core) tellParts(at time.Time, e event.Event) {
	c.intake.Apply(at, e)
	c.fleet.Apply(at, e)
	c.attempts.Apply(e)
	c.attempts.Watch.Apply(e)
	c.deadlines.Apply(at, e)
	c.demand.Apply(at, e)
	c.planner.Apply(e)
	c.scheduler.Apply(e)
	c.thrash.Apply(at, e)
	c.scaler.Apply(e)
	c.reservations.Apply(at, e)
}

// Lead tells the core that it decides from now on. Leases and launch time-outs count afresh, since
// agents could not be heard before. A cluster with no config gets the default one.
func (c *Core) Lead(now time.Time) {
	c.commit.Now = now
	c.fleet.Lead(c.demand.SampledAt)
	c.attempts.Watch.Lead()
	if c.State().Revision == 0 {
		configs.Configs{Builder: c.commit}.Adopt(config.Default(), "", "a new cluster")
	}
}

// Tick does whatever is due: deadlines, silent nodes, spending limits, a round of scheduling, a sample of demand.
func (c *Core) Tick(now time.Time) {
	c.advance(now)
	c.deadlines.SkipClockJumps()
	c.intake.ReviewPermissions()
	c.claims.Advance()
	c.reservations.Advance()
	c.deadlines.Meet(c.scheduler.NoteFreed)
	c.fleet.CheckSilence()
	c.fleet.ShortenLeases()
	c.attempts.KeepToLimits()
	c.intake.EndDeferrals()
	scheduled := c.scheduler.Schedule()
	if c.scheduler.InRound() { // the rest waits for its last slice
		return
	}
	if scheduled {
		c.demand.NotePeaks()
	}
	c.attempts.Watch.Review()
	if !c.scheduler.HasNews() {
		c.scaler.Review()
	}
	if c.commit.Reached(c.nextSample()) {
		c.demand.Sample(func(pool *cluster.Pool) { c.thrash.Check(pool, c.planner.Policy.Foresees) })
	}
}

// Due returns when Tick next has something to do, or the zero time if nothing is planned.
func (c *Core) Due() (due time.Time) {
	if (c.scheduler.HasNews() || c.intake.Due() || c.deadlines.HasClockJumps()) && !c.commit.Now.IsZero() {
		return c.commit.Now
	}
	for _, next := range [...]time.Time{
		c.deadlines.Next(), c.claims.Next(), c.attempts.NextLimitCheck(), c.attempts.Watch.Due(),
		c.fleet.Due(), c.scheduler.NextRound(), c.nextSample(), c.State().Batches.NextBegin(), c.scaler.Due(),
		c.reservations.Due(),
	} {
		due = unit.Earlier(due, next)
	}
	return due
}

// nextSample waits after a takeover until each ready node has reported or been withdrawn. The next leader
// takes a sample as proof that those nodes were alive, and charges their jobs accordingly.
func (c *Core) nextSample() time.Time {
	next := c.demand.NextSample()
	if c.commit.Reached(next) && c.fleet.AwaitsNodes() {
		return time.Time{}
	}
	return next
}

// Take returns the events decided since it was last called, which must be committed together.
func (c *Core) Take() []event.Event { return c.commit.Take() }

// advance sets the time, and brings spending up to it. What is left of a limit decides what is demand.
func (c *Core) advance(now time.Time) {
	c.commit.Now = now
	c.State().Reach(now)
	if len(c.State().Spending.CappedBudgets()) > 0 {
		c.demand.Invalidate()
	}
}
