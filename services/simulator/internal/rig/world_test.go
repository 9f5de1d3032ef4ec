package rig_test

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/graph/graphtest"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/verify/invariant"
	"github.com/ebb-scheduler/ebb/services/placement"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/rig"
)

const heartbeatEvery = 10 * time.Second

var dawn = time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// A world is the control plane with agents that can be cut off, and jobs that can misbehave.
// Every commit goes through the invariant checker.
type world struct {
	t       failer
	now     time.Time
	rig     *rig.Rig
	log     []event.Commit
	checker *invariant.Checker
	agents  []*agent
	habits  map[work.JobID]habit
	beatAt  time.Time
	// cuts, if set, says up to which commit each restart has snapshots.
	cuts *rand.Rand
}

// A habit is how a job's workers behave.
type habit struct {
	runs     []time.Duration // for each attempt; the last holds for any later. None is for ever.
	exitCode work.ExitCode
	lingers  time.Duration // after notice
	launch   time.Duration
	badRanks []int // which fail to launch
	reports  reporting
}

type agent struct {
	work.Inventory
	cut         bool
	conditions  map[int]work.Condition // by device
	leaseUntil  time.Time
	leaseSerial uint64
	processes   map[work.WorkerID]*process
}

type process struct {
	work.WorkerReport
	slot            work.Slot
	spec            work.Spec
	startAt, exitAt time.Time
	exitsAs         work.Exit
	stopped         bool
	frozen          bool
}

func newWorld(t failer) *world {
	w := &world{t: t, now: dawn, checker: invariant.New(), habits: map[work.JobID]habit{}}
	w.restart()
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatalf("at %s: %v", w.now.Sub(dawn), err)
	}
}

func (w *world) state() *cluster.State { return w.rig.Placement.State() }

// record keeps a commit as it would come back from the log: through its wire form.
func (w *world) record(commit event.Commit) error {
	commit.Events = codec.Each(commit.Events, func(e event.Event) event.Event {
		decoded, err := codec.DecodeEvent(codec.EncodeEvent(e))
		w.must(err)
		return decoded
	})
	w.log = append(w.log, commit)
	return w.checker.Check(commit)
}

// restart throws every service's memory away, and folds the log again.
func (w *world) restart() {
	w.rig = rig.New(w.record)
	cut := -1
	if w.cuts != nil {
		cut = len(w.log) - 1 - w.cuts.IntN(len(w.log))/(1+w.cuts.IntN(8))
	}
	for i, commit := range w.log {
		if w.must(w.rig.Replay(commit)); i == cut {
			for _, state := range w.rig.States() {
				w.must(graphtest.Reload(state))
			}
		}
	}
	w.must(w.checker.Matches(w.state()))
	w.rig.Placement.Lead(w.now)
	w.settle()
}

func (w *world) addNode(inventory work.Inventory) {
	w.agents = append(w.agents, &agent{Inventory: inventory, conditions: map[int]work.Condition{}, processes: map[work.WorkerID]*process{}})
	w.settle()
}

func (w *world) submit(r work.Request, h habit) (work.JobID, error) {
	r.User, r.Command = cmp.Or(r.User, "ada"), []string{"true"}
	id, err := w.rig.Placement.Submit(w.now, r)
	if _, known := w.habits[id]; err == nil && !known {
		for job := id; job <= w.state().LastJob; job++ {
			w.habits[job] = h
		}
	}
	return id, err
}

// settle lets everything happen that happens at this instant.
func (w *world) settle() {
	for busy, rounds := true, 0; busy; rounds++ {
		if rounds > 1000 {
			w.t.Fatalf("at %s the cluster does not settle", w.now.Sub(dawn))
		}
		commits := len(w.log)
		busy = false
		for _, a := range w.agents {
			if w.supervise(a); !a.cut {
				w.report(a)
			}
		}
		w.must(w.rig.Step(context.Background(), w.now))
		for _, a := range w.agents {
			busy = (!a.cut && w.obey(a)) || busy
		}
		w.checkProcesses()
		busy = busy || len(w.log) > commits
	}
	w.beatAt = w.now.Add(heartbeatEvery)
}

// advance lets time pass. During an outage only the supervisors are at work.
func (w *world) advance(d time.Duration, outage bool) {
	for end := w.now.Add(d); w.now.Before(end); {
		next := end
		if !outage {
			next = unit.Earlier(next, unit.Earlier(w.beatAt, w.rig.Due()))
		}
		for _, a := range w.agents {
			next = unit.Earlier(next, a.due(w.now))
		}
		if w.now = unit.Later(next, w.now.Add(time.Millisecond)); !outage {
			w.settle()
			continue
		}
		for _, a := range w.agents {
			w.supervise(a)
		}
	}
}

func (a *agent) due(now time.Time) (next time.Time) {
	for _, p := range a.processes {
		for _, at := range []time.Time{p.startAt, p.exitAt, a.leaseUntil} {
			if at.After(now) && p.Exit == work.Alive {
				next = unit.Earlier(next, at)
			}
		}
	}
	return next
}

func (w *world) supervise(a *agent) {
	for _, p := range a.processes {
		if p.Exit != work.Alive {
			continue
		}
		if p.StartedAt.IsZero() && !p.startAt.After(w.now) && p.exitsAs != work.NeverStarted {
			p.StartedAt = p.startAt
		}
		unleased := p.spec.Requeue && !w.now.Before(a.leaseUntil)
		switch {
		case p.frozen:
			p.skip(w.now.Sub(p.ThawedAt))
			continue
		case unleased && p.StartedAt.IsZero():
			w.stop(p)
		case unleased && (p.exitAt.IsZero() || p.exitAt.After(w.now)):
			p.frozen, p.ThawedAt = true, w.now
		}
		p.Progress = w.habits[p.Attempt.Job].reports.progress(p, w.now)
		if !p.exitAt.IsZero() && !p.exitAt.After(w.now) {
			p.Exit, p.ExitedAt = p.exitsAs, p.exitAt
		}
	}
}

// skip lets time pass for a process that is frozen.
func (p *process) skip(d time.Duration) {
	p.Frozen, p.ThawedAt = p.Frozen+d, p.ThawedAt.Add(d)
	if !p.exitAt.IsZero() {
		p.exitAt = p.exitAt.Add(d)
	}
}

// maintain stops the control plane cleanly for a time, and gives the nodes that hear of it their long leases.
func (w *world) maintain(d time.Duration) {
	w.rig.Placement.Resign(w.now)
	w.must(w.rig.Step(context.Background(), w.now))
	for _, a := range w.agents {
		if n := w.state().Node(a.Node); !a.cut && n.Extension.Serial > a.leaseSerial {
			a.leaseUntil = w.now.Add(n.Extension.Duration)
		}
	}
	w.advance(d, true)
	w.restart()
}

// jumpClock moves the control plane's time on, although none passes for the nodes.
func (w *world) jumpClock(by time.Duration) {
	w.now = w.now.Add(by)
	for _, a := range w.agents {
		a.leaseUntil = a.leaseUntil.Add(by)
		for _, p := range a.processes {
			for _, at := range []*time.Time{&p.startAt, &p.exitAt, &p.ThawedAt} {
				if !at.IsZero() {
					*at = at.Add(by)
				}
			}
		}
	}
	w.rig.Placement.ClockJumped(w.now, by)
}

func (w *world) stop(p *process) {
	p.stopped = true
	if p.StartedAt.IsZero() {
		p.exitAt, p.exitsAs = w.now, work.NeverStarted
		return
	}
	if p.Exit == work.Alive && w.habits[p.Attempt.Job].reports.onNotice {
		p.CheckpointedAt = w.now
	}
	p.exitAt = unit.Earlier(p.exitAt, w.now.Add(min(w.habits[p.Attempt.Job].lingers, p.spec.Notice)))
}

func (w *world) report(a *agent) {
	ids := slices.SortedFunc(maps.Keys(a.processes), func(x, y work.WorkerID) int {
		return cmp.Or(cmp.Compare(x.Attempt.Job, y.Attempt.Job), x.Attempt.Number-y.Attempt.Number, x.Rank-y.Rank)
	})
	reports := codec.Each(ids, func(id work.WorkerID) work.WorkerReport { return a.processes[id].WorkerReport })
	conditions := make([]work.Condition, len(a.Devices))
	for device := range conditions {
		conditions[device] = a.conditions[device]
	}
	lease, err := w.rig.Placement.Heartbeat(w.now, placement.Report{Inventory: a.Inventory, Workers: reports, Conditions: conditions, LeaseSerial: a.leaseSerial})
	w.must(err)
	a.leaseUntil, a.leaseSerial = w.now.Add(lease), w.state().LeaseSerial
}

// obey does what a real agent does with its assignment, and reports whether anything changed.
func (w *world) obey(a *agent) (changed bool) {
	ordered := map[work.WorkerID]bool{}
	for _, attempt := range w.state().Node(a.Node).Attempts {
		for rank, slot := range attempt.Slots {
			id := work.WorkerID{Attempt: attempt.ID, Rank: rank}
			if ordered[id] = slot.Node == a.Node; !ordered[id] {
				continue
			}
			if a.processes[id] == nil {
				a.processes[id], changed = w.launch(id, attempt), true
			}
			p := a.processes[id]
			p.frozen = false
			if attempt.Stop == nil {
				continue
			}
			if !p.stopped {
				w.stop(p)
				changed = true
			}
			p.exitAt = unit.Earlier(p.exitAt, unit.Later(w.now, attempt.Stop.KillAt))
		}
	}
	for id, p := range a.processes {
		if !ordered[id] {
			if changed = true; p.Exit != work.Alive {
				delete(a.processes, id)
			}
			p.Exit, p.ExitedAt = work.Lost, w.now
		}
	}
	return changed
}

func (w *world) launch(id work.WorkerID, attempt *cluster.Attempt) *process {
	h := w.habits[id.Attempt.Job]
	p := &process{slot: attempt.Slots[id.Rank], spec: attempt.Job.Spec, startAt: w.now.Add(h.launch), exitsAs: work.Exited}
	p.WorkerID, p.ExitCode = id, h.exitCode
	if len(h.runs) > 0 {
		p.exitAt = p.startAt.Add(h.runs[min(len(h.runs), id.Attempt.Number)-1])
	}
	if slices.Contains(h.badRanks, id.Rank) {
		p.exitAt, p.exitsAs, p.Detail = p.startAt, work.NeverStarted, "no such program"
	}
	return p
}

// checkProcesses looks past the log at what really runs: no device has more on it than it holds,
// and no job runs as two attempts at once.
func (w *world) checkProcesses() {
	attempts := map[work.JobID]int{}
	for _, a := range w.agents {
		load := map[int]unit.GPUs{}
		for id, p := range a.processes {
			if p.Exit != work.Alive || p.StartedAt.IsZero() || p.frozen {
				continue
			}
			if other, ok := attempts[id.Attempt.Job]; ok && other != id.Attempt.Number {
				w.must(fmt.Errorf("job %d runs as attempts %d and %d at once", id.Attempt.Job, other, id.Attempt.Number))
			}
			attempts[id.Attempt.Job] = id.Attempt.Number
			for _, device := range p.slot.Devices {
				if load[device] += min(unit.GPU, p.slot.GPUs); load[device] > unit.GPU {
					w.must(fmt.Errorf("device %d of %s has two owners", device, a.Node))
				}
			}
		}
	}
}
