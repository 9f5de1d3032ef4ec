// Package replay runs a trace through the simulated control plane of package rig, acting as the trace's users and
// nodes.
package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/verify/invariant"
	"github.com/ebb-scheduler/ebb/services/placement"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/rig"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

// Settings are what a run adds to its trace.
type Settings struct {
	// Config's notice, checkpoint interval and restart cost are also what jobs really do, and every
	// spot job asks for its shortest guarantee.
	Config config.Config
	Start  time.Time     // the date of the trace's time 0
	Until  time.Duration // 0 to run until every job has finished
	Check  bool          // whether to check the invariants on every commit
	// Foretell is whether to ask when each job will start that cannot do so as it is submitted.
	Foretell bool
	// Script, in the order of time, takes the place of Config and of the trace's nodes.
	Script []Change
	// Outages are in the order of time.
	Outages []Outage
	// Templates name the template of each node that runs only while placement wants it. Config has those templates.
	Templates map[work.NodeName]work.TemplateName
	// Rented is told of each period for which such a node ran or was starting. It may be nil without Templates.
	Rented func(from, to time.Duration)

	// Watch is shown every commit, and placement as that commit left it. It may be nil.
	Watch func(event.Commit, placement.Service)
	// Keep is given every commit with its writer. It may be nil.
	Keep func(bus.Service, event.Commit) error
	// Progress is told what share of the run is done. It may be nil.
	Progress func(done float64)
}

// A Change is something that is done to the cluster, before the submissions of its instant.
type Change struct {
	At time.Duration
	Do func(now time.Time, p placement.Service) error
}

// stallLimit ends a run in which jobs wait, none runs, and none is left to arrive.
const stallLimit = 30 * unit.Day

type run struct {
	Settings
	rig      *rig.Rig
	checker  *invariant.Checker
	now      time.Time
	arrivals []Job
	admitted []*Job // by id, from 1
	cancels  []*Job // that are yet to be cancelled, by when
	nodes    *nodes
	provider *provider
}

// Run returns what became of each of the trace's jobs, in the trace's order.
func Run(ctx context.Context, t *trace.Trace, s Settings) ([]Job, error) {
	jobs := make([]Job, len(t.Jobs))
	for i := range jobs {
		jobs[i] = Job{Job: &t.Jobs[i], left: t.Jobs[i].Duration}
	}
	r := &run{Settings: s, now: s.Start, arrivals: jobs, nodes: newNodes()}
	r.cancels = toCancel(jobs)
	if s.Check {
		r.checker = invariant.New()
	}
	r.rig = rig.New(r.listen)
	if err := r.setUp(t); err != nil {
		return nil, err
	}
	for busyAt := r.now; r.advance(); {
		if err := errors.Join(ctx.Err(), r.step(ctx)); err != nil {
			return nil, err
		}
		if r.Progress != nil {
			r.Progress(r.done(len(jobs)))
		}
		if len(r.arrivals) > 0 || !r.nodes.due(r.now).IsZero() {
			busyAt = r.now
		} else if r.Until == 0 && r.now.Sub(busyAt) > stallLimit {
			if len(r.Templates) > 0 && !r.ownersWait() {
				break // a pool that has shrunk does not grow again for lent work
			}
			return nil, fmt.Errorf("%d jobs wait for ever on an idle cluster", r.rig.Placement.State().LiveJobs())
		}
	}
	r.provider.close(unit.Later(r.now, r.Start.Add(r.Until)))
	return jobs, nil
}

func (r *run) ownersWait() bool {
	return slices.ContainsFunc(r.rig.Placement.State().Queues.All(), func(q *cluster.Queue) bool { return q.Class.Owner() })
}

// Validate returns what placement would refuse in a run's nodes or its config, without running it.
func Validate(t *trace.Trace, s Settings) error {
	r := &run{Settings: s, now: s.Start}
	r.rig = rig.New(r.listen)
	return r.setUp(t)
}

func (r *run) setUp(t *trace.Trace) error {
	r.provider = newProvider(func(from, to time.Time) { r.Rented(from.Sub(r.Start), to.Sub(r.Start)) })
	if r.Script != nil {
		r.rig.Placement.StopScaling()
		return nil
	}
	c := r.Config
	c.Budgets = t.Budgets(c.Budgets)
	if r.Templates == nil {
		c.NodeTemplates = nil
	}
	for i := range c.Budgets {
		b := &c.Budgets[i] // a trace's jobs are all taken, and run to their end
		b.MaxTime, b.MaxQueued, b.PerUser.MaxQueued, b.SpendingLimit = 0, 0, 0, config.NoSpendingLimit
	}
	if _, err := r.rig.Placement.Configure(r.now, c, "", ""); err != nil {
		return err
	}
	for _, node := range t.Nodes {
		if template := r.Templates[node.Node]; template != "" {
			node.Template = template
			r.provider.stock[template] = append(r.provider.stock[template], node)
		} else if _, err := r.rig.Placement.Heartbeat(r.now, placement.Report{Inventory: node}); err != nil {
			return err
		}
	}
	return nil
}

// advance moves the clock to the next thing that happens, and reports whether there is one.
func (r *run) advance() bool {
	if len(r.arrivals) == 0 && r.rig.Placement.State().LiveJobs() == 0 {
		return false
	}
	next := unit.Earlier(unit.Earlier(r.nodes.due(r.now), r.provider.due()), r.rig.Due())
	if len(r.arrivals) > 0 {
		next = unit.Earlier(next, r.Start.Add(r.arrivals[0].Submit))
	}
	if len(r.Script) > 0 {
		next = unit.Earlier(next, r.Start.Add(r.Script[0].At))
	}
	if len(r.Outages) > 0 {
		next = unit.Earlier(next, r.Start.Add(r.Outages[0].At))
	}
	if len(r.cancels) > 0 {
		next = unit.Earlier(next, r.Start.Add(*r.cancels[0].Recorded.CancelAt))
	}
	r.now = unit.Later(r.now, next)
	return !next.IsZero() && (r.Until == 0 || r.elapsed() <= r.Until)
}

func (r *run) elapsed() time.Duration { return r.now.Sub(r.Start) }

// done counts the jobs that have ended, since a backlog outlasts the last submission by an unknown time.
func (r *run) done(jobs int) float64 {
	ended := 1 - float64(len(r.arrivals)+r.rig.Placement.State().LiveJobs())/float64(jobs)
	if r.Until == 0 {
		return ended
	}
	return max(ended, float64(r.elapsed())/float64(r.Until))
}

// step lets everything of one instant happen before placement decides.
func (r *run) step(ctx context.Context) error {
	r.nodes.report(r.now, r.rig.Placement)
	if err := r.provider.deliver(r.now, r.rig.Placement); err != nil {
		return err
	}
	for ; len(r.Script) > 0 && r.Script[0].At <= r.elapsed(); r.Script = r.Script[1:] {
		if err := r.Script[0].Do(r.now, r.rig.Placement); err != nil {
			return err
		}
	}
	for ; len(r.Outages) > 0 && r.Outages[0].At <= r.elapsed(); r.Outages = r.Outages[1:] {
		if err := r.crash(r.Outages[0].Node); err != nil {
			return err
		}
	}
	first := len(r.admitted)
	for ; len(r.arrivals) > 0 && r.arrivals[0].Submit <= r.elapsed(); r.arrivals = r.arrivals[1:] {
		if err := r.submit(&r.arrivals[0]); err != nil {
			return err
		}
	}
	for ; len(r.cancels) > 0 && *r.cancels[0].Recorded.CancelAt <= r.elapsed(); r.cancels = r.cancels[1:] {
		if j := r.cancels[0]; j.Refused == "" {
			if err := r.rig.Placement.Cancel(r.now, j.id, j.User); err != nil {
				return err
			}
		}
	}
	err := r.rig.Step(ctx, r.now)
	for i := first; r.Foretell && i < len(r.admitted); i++ {
		id := work.JobID(i + 1)
		if j := r.rig.Placement.State().Job(id); j != nil && j.Queued() {
			e, _ := r.rig.Placement.Explain(r.now, id)
			r.admitted[i].Foretold = &e.Start
		}
	}
	if err != nil || r.Templates == nil {
		return err
	}
	return r.provider.follow(r.now, r.rig.Placement)
}

func (r *run) submit(j *Job) (err error) {
	j.id, err = r.rig.Placement.Submit(r.now, j.request())
	// A full queue is no reason to leave a job out: that would flatter the policy that filled it.
	if refused, ok := errors.AsType[*refusal.Error](err); ok && refused.Kind != refusal.Full {
		j.Refused = refused.Message
		return nil
	}
	r.admitted = append(r.admitted, j)
	return err
}

func (r *run) stop(id work.AttemptID, killAt time.Time) {
	r.nodes.stop(r.now, id, r.admitted[id.Job-1].Attempts[id.Number-1].Nodes, killAt)
}

func (r *run) listen(commit event.Commit) error {
	state := r.rig.Placement.State()
	for _, e := range commit.Events {
		switch e := e.(type) {
		case event.JobSubmitted:
			r.admitted[e.Job-1].Pool = e.Home
		case event.AttemptPlaced:
			j := r.admitted[e.Attempt.Job-1]
			a := Attempt{Pool: state.Node(e.Slots[0].Node).Pool, Start: r.elapsed(), End: r.Until, Outcome: Running}
			a.Protection = state.Job(e.Attempt.Job).Protection
			for _, slot := range e.Slots {
				a.Nodes = append(a.Nodes, slot.Node)
			}
			j.Attempts, j.Pool = append(j.Attempts, a), a.Pool
			r.nodes.launch(r.now, e.Attempt, a.Nodes, j.program(len(a.Nodes)))
		case event.AttemptEvicted:
			r.stop(e.Attempt, e.KillAt)
		case event.AttemptStopOrdered:
			r.stop(e.Attempt, e.KillAt)
		case event.AttemptEnded:
			r.admitted[e.Attempt.Job-1].closeAttempt(r.elapsed(), e.Outcome, state.Config.Jobs)
		case event.JobEnded:
			r.admitted[e.Job-1].EndedAt = new(r.elapsed())
		case event.AttemptRated:
			r.admitted[e.Attempt.Job-1].Attempts[e.Attempt.Number-1].Charge = e.Amount
		}
	}
	if r.Watch != nil {
		r.Watch(commit, r.rig.Placement)
	}
	if r.Keep != nil {
		if err := r.Keep(r.rig.Writer(), commit); err != nil {
			return err
		}
	}
	if r.checker != nil {
		return r.checker.Check(commit)
	}
	return nil
}
