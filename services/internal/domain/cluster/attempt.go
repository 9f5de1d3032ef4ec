package cluster

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cost"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

const quickLoss = 10 * time.Minute

// An Attempt is one placement of a job. It has its slots until all its workers are gone.
type Attempt struct {
	ID        work.AttemptID
	Job       *Job
	Slots     []work.Slot // by rank
	PlacedAt  time.Time
	StartedAt time.Time // zero until all workers run
	Reported  Reported
	Stop      *Stop // nil until it is told to stop
	// Interruptions do not count as its time. Frozen is the part of them that its workers reported.
	Interruptions work.Interruptions
	Frozen        time.Duration
	// Exits are those of the nodes on which all its workers are gone.
	Exits []event.WorkersExited
	// Rendezvous is zero if its first node had no port free.
	Rendezvous work.Rendezvous
	// WastedBefore is its job's Wasted when it was placed, which a checkpoint on its notice restores.
	WastedBefore time.Duration
	// IdleDeadline is when it loses its protection for leaving its GPUs idle, or lost it. It is zero while it is busy.
	Idleness     work.Idleness
	IdleDeadline time.Time
}

// A Stop is the order that ends an attempt. Only the first counts.
type Stop struct {
	Outcome  work.Outcome
	Reason   string
	NoticeAt time.Time // of the order, or the lost node's last heartbeat
	KillAt   time.Time
	ExitCode work.ExitCode
	Cause    work.Cause    // of an eviction
	LostWork time.Duration // as it was reckoned at an eviction
	// SelfEvicted says that it is spot work, which hp work of its own organization evicts.
	SelfEvicted bool
	// Refunded says that its time is given back to its budget.
	Refunded bool
}

// Started reports whether all its workers have been running.
func (a *Attempt) Started() bool { return !a.StartedAt.IsZero() }

// Terms returns who pays for it, and for what.
func (a *Attempt) Terms() work.Terms {
	j := a.Job
	return work.Terms{
		Class: j.Class, Budget: j.Budget, Organization: j.Payer.Organization(), User: j.User,
		Pool: j.Pool.Name, GPUs: j.GPUs(), Guarantee: j.Guarantee(),
	}
}

// Nodes returns the nodes that it is on, each once.
func (a *Attempt) Nodes() []work.NodeName { return work.NodesOf(a.Slots) }

// SlotsOn returns its slots on one node, which are always adjacent.
func (a *Attempt) SlotsOn(node work.NodeName) []work.Slot {
	first := slices.IndexFunc(a.Slots, func(s work.Slot) bool { return s.Node == node })
	if first < 0 {
		return nil
	}
	end := first + 1
	for end < len(a.Slots) && a.Slots[end].Node == node {
		end++
	}
	return a.Slots[first:end]
}

// ExitOn returns how its workers on one node exited, if the log says that they have.
func (a *Attempt) ExitOn(node work.NodeName) (event.WorkersExited, bool) {
	for _, exit := range a.Exits {
		if exit.Node == node {
			return exit, true
		}
	}
	return event.WorkersExited{}, false
}

// GPUsOn returns what its slots on one node hold.
func (a *Attempt) GPUsOn(node work.NodeName) unit.GPUs { return work.GPUsIn(a.SlotsOn(node)) }

// WorkerOn returns what each of its workers on a node would take, if the node had that size.
func (a *Attempt) WorkerOn(node work.NodeName, size work.Resources) work.Resources {
	return a.Job.WorkerOn(size, slices.IndexFunc(a.Slots, func(s work.Slot) bool { return s.Node == node }))
}

// Protected reports whether the attempt's protection has yet to run out.
func (a *Attempt) Protected(now time.Time) bool {
	switch a.Job.Class {
	case work.HP:
		return true
	case work.Unallocated:
		return false
	default:
		return !a.Started() || now.Before(a.ProtectedUntil(now))
	}
}

// ProtectedUntil returns when its protection ends, or the zero time if that is never. One that has
// not started is taken to start now.
func (a *Attempt) ProtectedUntil(now time.Time) time.Time {
	return a.unlessIdle(a.PromisedUntil(now))
}

// PromisedUntil is ProtectedUntil for an attempt that uses its GPUs, as an idle one may again at any time.
func (a *Attempt) PromisedUntil(now time.Time) time.Time {
	if a.Job.Class == work.HP {
		return time.Time{}
	}
	return a.after(a.Job.Protection, now)
}

// TimeLimitAt returns likewise when it will be stopped for its time limit.
func (a *Attempt) TimeLimitAt(now time.Time) time.Time {
	if a.Job.TimeLimit == 0 {
		return time.Time{}
	}
	return a.after(a.Job.TimeLimit, now)
}

// SlicedAfter returns when another budgeted job may first displace a budgeted attempt.
func (a *Attempt) SlicedAfter(now time.Time) time.Time {
	return a.unlessIdle(a.after(a.Job.Slice(), now))
}

// unlessIdle brings the end of a protection forward to when the attempt lost it for being idle, if it has.
func (a *Attempt) unlessIdle(end time.Time) time.Time {
	if a.Idleness == work.IdleUnprotected {
		return unit.Earlier(end, a.IdleDeadline)
	}
	return end
}

// after returns when the attempt will have used so much time. One that has not started is taken to start now.
func (a *Attempt) after(used time.Duration, now time.Time) time.Time {
	if a.Started() {
		return a.Interruptions.After(a.StartedAt, used)
	}
	return now.Add(used)
}

// InsideGuarantee reports whether evicting the attempt now would break a guarantee.
// A guarantee runs from the start, so one that has not begun cannot be broken.
func (a *Attempt) InsideGuarantee(now time.Time) bool {
	return a.Job.Class == work.Spot && a.Started() && a.Protected(now)
}

// InsideMinRuntime is likewise for a budgeted attempt's minimum runtime.
func (a *Attempt) InsideMinRuntime(now time.Time) bool {
	return a.Job.Class == work.Budgeted && a.Started() && a.Protected(now)
}

// EvictionCost is zero for an attempt that has not started: it has nothing to lose.
func (a *Attempt) EvictionCost(now time.Time, terms cost.Terms, prices rating.PriceList) money.Micros {
	if !a.Started() {
		return 0
	}
	v := a.AsVictim(now)
	v.PerGPUHour = prices.Price(a.StartedAt, a.Job.Class, a.Job.Pool.Name, v.Guarantee)
	return terms.Of(v)
}

func (s *State) place(at time.Time, j *Job, e event.AttemptPlaced) error {
	pool, err := s.checkSlots(e.Slots)
	if err != nil {
		return err
	}
	if (!j.Queued() && j.Hold == nil) || e.Attempt.Number != j.Attempts+1 {
		return errOutOfTurn
	}
	s.dequeue(j)
	s.Claims.dropHold(j)
	a := &Attempt{ID: e.Attempt, Job: j, Slots: e.Slots, PlacedAt: at, WastedBefore: j.Wasted}
	j.Attempt, j.Pool, j.Workers, j.Debug = a, pool, len(e.Slots), e.Debug
	j.Attempts++
	j.grant(e.MinRuntime)
	if e.Port != 0 {
		a.Rendezvous = work.Rendezvous{Address: s.Node(a.Slots[0].Node).Address, Port: e.Port}
	}
	s.occupy(a)
	return nil
}

// occupy takes an attempt's slots and its port, and vacate gives them back.
func (f *Fleet) occupy(a *Attempt) {
	if a.Rendezvous.Port != 0 {
		f.meetings[a.Rendezvous] = true
	}
	f.onNodes(a.Slots, func(n *Node, slot work.Slot) {
		n.Now.Take(slot)
		if a.Stop == nil {
			n.keep(a.Job.Class, slot)
		}
		n.Attempts = including(n.Attempts, a)
	})
}

func (f *Fleet) vacate(a *Attempt) {
	delete(f.meetings, a.Rendezvous)
	f.onNodes(a.Slots, func(n *Node, slot work.Slot) {
		n.Now.Give(slot)
		if a.Stop == nil {
			n.forgo(a.Job.Class, slot)
		}
		n.Attempts = without(n.Attempts, a)
	})
}

func (s *State) changeAttempt(at time.Time, j *Job, e event.Event) error {
	a := j.Attempt
	if a == nil {
		return errOutOfTurn
	}
	switch e := e.(type) {
	case event.AttemptStarted:
		if e.Attempt != a.ID || a.Started() {
			return errOutOfTurn
		}
		a.StartedAt, j.LaunchFailures = e.At, 0
		s.Batches.noteStart(j)
	case event.JobRequeueRequested:
		j.Requeuing = true
	case event.AttemptCheckpointed:
		return a.checkpoint(e)
	case event.AttemptBeganWork:
		return a.beginWork(e)
	case event.AttemptInterrupted:
		return s.interrupt(a, e)
	case event.IdlenessChanged:
		return s.changeIdleness(a, e)
	case event.WorkersExited:
		if _, known := a.ExitOn(e.Node); e.Attempt != a.ID || known || a.SlotsOn(e.Node) == nil {
			return errOutOfTurn
		}
		a.Exits = append(a.Exits, e)
	case event.NoticeShortened:
		if e.Attempt != a.ID || a.Stop == nil {
			return errOutOfTurn
		}
		a.Stop.KillAt = e.KillAt
	case event.AttemptEvicted:
		if a.Started() && e.LostWork >= at.Sub(a.StartedAt) {
			j.Wasted = max(j.Wasted, e.LostWork)
		}
		if slices.Contains([]work.Cause{work.ByFairShare, work.ByPlannedStart, work.ByDebug, work.ByIdleness}, e.Cause) {
			// A job that has had its time goes behind its user's other work, and behind what they submit in
			// the next half window. Their short jobs then get through between the slices of a long one.
			j.Turn = s.Queues.nextTurn(at.Add(s.Config.FairShare.Window / 2))
		}
		evictor := s.Job(e.For)
		return s.stop(a, e.Attempt, Stop{
			Outcome: work.Evicted, Cause: e.Cause, LostWork: e.LostWork, Reason: e.Reason, NoticeAt: at,
			KillAt: e.KillAt, ExitCode: work.NoExitCode, Refunded: e.Refunded,
			SelfEvicted: j.Class == work.Spot && evictor != nil && evictor.Class == work.HP &&
				evictor.Payer.Root() == j.Payer.Root(),
		})
	case event.AttemptStopOrdered:
		if !e.LastHeartbeat.IsZero() {
			at = e.LastHeartbeat
		}
		return s.stop(a, e.Attempt, Stop{
			Outcome: e.Outcome, Reason: e.Reason, NoticeAt: at, KillAt: e.KillAt, ExitCode: e.ExitCode,
		})
	case event.AttemptEnded:
		if e.Attempt != a.ID {
			return errOutOfTurn
		}
		a.countLoss(e)
		a.refund(at)
		s.end(a, e)
		s.forfeitPlace(at, j, e.Outcome)
		s.Spending.settle(j.Payer, e.Run, +1)
	}
	return nil
}

func (s *State) interrupt(a *Attempt, e event.AttemptInterrupted) error {
	if e.Attempt != a.ID || !a.Started() {
		return errOutOfTurn
	}
	a.Interruptions = a.Interruptions.With(e.Interruption)
	if !e.ClockJumped {
		a.Frozen += e.Duration
	}
	s.recountProtected(a)
	return nil
}

func (s *State) changeIdleness(a *Attempt, e event.IdlenessChanged) error {
	if e.Attempt != a.ID || !a.Started() || (a.Job.Class != work.Budgeted && a.Job.Workspace == nil) {
		return errOutOfTurn
	}
	a.Idleness, a.IdleDeadline = e.Idleness, e.Deadline
	s.recountProtected(a)
	return nil
}

func (f *Fleet) recountProtected(a *Attempt) {
	for _, slot := range a.Slots {
		f.Node(slot.Node).protectedCount = protectedCount{}
	}
}

func (s *State) stop(a *Attempt, id work.AttemptID, stop Stop) error {
	if id != a.ID || a.Stop != nil {
		return errOutOfTurn
	}
	a.Stop = &stop
	s.onNodes(a.Slots, func(n *Node, slot work.Slot) { n.forgo(a.Job.Class, slot) })
	return nil
}

func (s *State) end(a *Attempt, e event.AttemptEnded) {
	j, run := a.Job, e.Run
	s.vacate(a)
	switch {
	case e.NodeAtFault: // it costs the job no try
	case run.Outcome == work.LaunchFailed:
		j.LaunchFailures++
	case j.Class == work.Spot && run.Displaced():
		j.Pool.SpotEvicted++
	case j.Class == work.Spot && run.Ran():
		j.Pool.SpotCompleted++
	}
	j.QuickLosses++
	if run.Outcome != work.NodeLost || run.Used() >= quickLoss {
		j.QuickLosses = 0
	}
	j.Attempt, j.Ran = nil, j.Ran+run.Used()
	j.unplace()
}
