// Package core is placement's pure core: it decides which job runs where, and who leaves for it.
//
// It has no clock, goroutine or I/O. Each method that decides takes the time, and applies its
// events at once through the same Apply that replay uses; Take hands them over to be committed.
package core

import (
	"fmt"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/attempts/agenda"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fit/packing"
	"github.com/ebb-scheduler/ebb/services/placement/internal/intake/requests"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy/textbook"
	"github.com/ebb-scheduler/ebb/services/placement/internal/scheduler/runtimes"
	"github.com/ebb-scheduler/ebb/services/placement/internal/scheduler/thrash"
)

// commitWeight is how many events and slots Tick decides before it leaves the rest for the next
// commit. The decision that passes it is still made whole, and the sum stays well under the
// log's limit.
const commitWeight = 10_000

// Core is placement's state.
type Core struct {
	now time.Time

	// Folded from the log.
	state     *cluster.State
	policy    policy.Policy `graph:"-"`
	requests  requests.Memory
	runTimes  runtimes.Memory
	gauges    map[*cluster.Pool]*thrash.Gauge
	mix       packing.Mix
	deadlines *agenda.Agenda
	holds     []work.JobID
	sampledAt time.Time
	// comparison is nil unless the policy is one of that package's.
	comparison *textbook.Scheduler

	// Observed, and learnt again from the agents after a restart.
	workers  map[work.JobID][]work.WorkerReport
	liveness liveness
	mended   map[work.NodeName][]work.GPU // faulty in the log, but not in the last report
	peaks    map[work.Pool]*peak

	changed     bool           // since the last round
	arrivals    []*cluster.Job // since then, if nothing else has changed
	leads       leads
	quick       bool                     // whether a quick round is under way
	deepBacklog int                      // in queues
	nextRound   time.Time                // when waiting alone may let a job start
	reviewedAt  map[work.JobID]time.Time // of reservations, lately
	limitClaims limitClaims              // of the last round
	demand      map[*cluster.Pool]*demand
	outlooks    map[*cluster.Pool]*outlook

	permissionsChanged bool                       // by a config, since the jobs were last held to it
	clockJumps         []event.AttemptInterrupted // that have yet to be decided

	decided []event.Event `graph:"-"`
	weight  int
}

// New returns the core of an empty log.
func New() *Core {
	return &Core{
		state:       cluster.New(),
		deepBacklog: deepBacklog,
		gauges:      map[*cluster.Pool]*thrash.Gauge{},
		reviewedAt:  map[work.JobID]time.Time{},
		deadlines:   agenda.New(),
		workers:     map[work.JobID][]work.WorkerReport{},
		mended:      map[work.NodeName][]work.GPU{},
		peaks:       map[work.Pool]*peak{},
		demand:      map[*cluster.Pool]*demand{},
		outlooks:    map[*cluster.Pool]*outlook{},
	}
}

// Restored makes again what a snapshot cannot hold.
func (c *Core) Restored() {
	if c.state.Revision > 0 {
		c.policy = policy.For(c.state.Config, &c.mix)
	}
}

// State returns the cluster's state, for reading.
func (c *Core) State() *cluster.State { return c.state }

// Apply folds one event that was committed at a time.
func (c *Core) Apply(at time.Time, e event.Event) error {
	if err := c.state.Apply(at, e); err != nil {
		return err
	}
	switch e := e.(type) {
	case event.ConfigApplied:
		c.policy, c.comparison = policy.For(e.Config, &c.mix), textbook.For(c.state)
		c.liveness.nextCheck = at
		c.changed, c.permissionsChanged = true, true
	case event.NodeJoined, event.NodeReturned, event.NodeWithdrawn, event.NodeDrainOrdered, event.NodeResumed:
		c.changed = true
	case event.NodeResized:
		c.changed = true
	case event.NodeRemoved:
		c.changed, c.leads = true, leads{}
		delete(c.mended, e.Node)
		c.liveness.forget(e.Node)
	case event.LeasesExtended:
		c.liveness.shortened = nil
	case event.QuotaPublished, event.CostModelPublished:
		c.everyday()
	case event.NodeTraitsChanged, event.GPUFaulted, event.GPURecovered, event.GPUWithheld, event.GPUReleased:
		c.changed = true
	case event.NodeDrainBegan:
		c.renewDeadlines(at, c.state.Node(e.Node))
		c.changed = true
	case event.PreemptionBackedOff:
		c.reslice(at, e.Pool)
	case event.PreemptionResumed:
		c.reslice(at, e.Pool)
	case event.AttemptEvicted:
		c.countLoss(at, e)
	case event.AttemptCheckpointed:
		c.countSaving(e)
	case event.JobSubmitted:
		c.requests.Remember(at, e.Spec.User, e.RequestID, e.Job)
		j := c.state.Job(e.Job)
		if c.mix.Learn(j.Shape); j.Queued() {
			c.arrive(j)
		}
	case event.JobRequeued, event.JobAdmitted:
		if c.everyday() {
			c.arrive(c.state.Job(event.JobOf(e)))
		}
	case event.AttemptStopOrdered:
		c.loosen(c.state.Job(e.Attempt.Job).Attempt.Nodes())
	case event.JobDeferred, event.JobUpdated:
		c.changed = true
	case event.HoldPlaced:
		c.holds = append(c.holds, e.Job)
	case event.HoldReleased:
		c.forgetHold(e.Job)
		c.changed = true
	case event.AttemptPlaced:
		c.forgetHold(e.Attempt.Job)
	case event.AttemptEnded:
		delete(c.workers, e.Attempt.Job)
		c.runTimes.Learn(c.state.Job(e.Attempt.Job), e.Run)
		c.loosen(e.Nodes)
		c.relieve(c.state.Job(e.Attempt.Job).Payer.Root())
	case event.JobEnded:
		c.everyday() // its demand is gone
	case event.DemandSampled:
		c.sampledAt = at
		pool := c.state.Pool(e.Pool)
		c.gauge(pool).Sample(at, pool)
	}
	if id := event.JobOf(e); id != 0 {
		c.deadlines.Set(id, c.deadline(c.state.Job(id), at))
		if c.comparison != nil {
			c.comparison.Note(id, e)
		}
	}
	c.forgetDemand()
	return nil
}

func (c *Core) forgetHold(id work.JobID) {
	c.holds = slices.DeleteFunc(c.holds, func(held work.JobID) bool { return held == id })
}

// Lead tells the core that it decides from now on. Leases and launch time-outs count afresh, since
// agents could not be heard before. A cluster with no config gets the default one.
func (c *Core) Lead(now time.Time) {
	c.now = now
	c.liveness.begin(now, c.sampledAt)
	if c.state.Revision == 0 {
		c.adopt(config.Default(), "", "a new cluster")
	}
}

// Tick does whatever is due: deadlines, silent nodes, spending limits, a round of scheduling, a sample of demand.
func (c *Core) Tick(now time.Time) {
	c.reach(now)
	c.skipClockJumps()
	c.reviewPermissions()
	c.beginDrains()
	c.meetDeadlines()
	c.checkNodes()
	c.shortenLeases()
	c.keepToLimits()
	c.endDeferrals()
	if c.changed = c.changed || reached(now, c.nextRound); c.roundDue() {
		c.schedule()
		c.notePeaks()
		c.nextRound = unit.Earlier(c.nextRound, c.nextRelief())
	}
	if reached(now, c.nextSample()) {
		c.sample()
	}
}

// Due returns when Tick next has something to do, or the zero time if nothing is planned.
func (c *Core) Due() time.Time {
	if (c.roundDue() || c.state.NextDeferred() != nil || c.permissionsChanged || len(c.clockJumps) > 0) && !c.now.IsZero() {
		return c.now
	}
	_, deadline := c.deadlines.First()
	deadline = unit.Earlier(deadline, unit.Earlier(c.nextDrain(), c.nextLimitCheck()))
	return unit.Earlier(unit.Earlier(deadline, c.liveness.due()), unit.Earlier(c.nextRound, c.nextSample()))
}

func (c *Core) roundDue() bool { return c.changed || len(c.arrivals)+len(c.leads.loosened) > 0 }

// Take returns the events decided since it was last called, which must be committed together.
func (c *Core) Take() []event.Event {
	decided := c.decided
	c.decided, c.weight = nil, 0
	return decided
}

func (c *Core) emit(e event.Event) {
	if err := c.Apply(c.now, e); err != nil {
		panic(fmt.Sprintf("placement decided what it cannot fold: %v", err))
	}
	c.decided = append(c.decided, e)
	c.weight++
}

func (c *Core) commitFull() bool { return c.weight >= commitWeight }

func reached(now, deadline time.Time) bool { return !deadline.IsZero() && !now.Before(deadline) }
