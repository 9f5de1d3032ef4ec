package recording

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/placement"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/replay"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

// A Variant is what a simulation does differently. The zero Variant does nothing differently.
type Variant struct {
	Policy config.Policy
	Config *config.Config // in force throughout, in place of each that was recorded
}

// Simulate sends the recorded submissions through the simulator.
//
// Replaying a log that the simulator wrote gives the same runs.csv, byte for byte. A live log is not replayed exactly,
// because real workers take time to launch, launches fail, forecasts and quotas arrive late, and services restart.
func (r *Recording) Simulate(ctx context.Context, v Variant, progress func(done float64)) (*Schedule, error) {
	t, s := r.workload(v), newSchedule(func(e event.JobSubmitted) string { return e.RequestID })
	jobs, err := replay.Run(ctx, t, replay.Settings{
		Start: r.Start, Until: max(time.Nanosecond, r.End.Sub(r.Start)), Script: r.script(v, t), Progress: progress,
		Watch: func(commit event.Commit, _ placement.Service) { s.Observe(commit) },
	})
	for _, j := range jobs {
		if j.Refused != "" {
			s.Refused = append(s.Refused, Refusal{j.Name, j.Refused, r.Start.Add(j.Submit)})
		}
	}
	return s, err
}

func (r *Recording) workload(v Variant) *trace.Trace {
	t, g := &trace.Trace{Jobs: make([]trace.Job, len(r.jobs))}, r.guesser()
	for i, j := range r.jobs {
		recorded, path := &trace.Recorded{Request: j.request, Leave: *cmp.Or(j.leave, &g.leave)}, j.request.Budget
		if !j.cancelledAt.IsZero() {
			recorded.CancelAt = new(j.cancelledAt.Sub(r.Start))
		}
		if v.Config != nil {
			path = r.paths[j.budget]
			if j.request.Guarantee != nil {
				recorded.Request.Guarantee = new(nearestOffer(v.Config.Spot.Guarantees, *j.request.Guarantee))
			}
		}
		duration, _ := g.workOf(j)
		t.Jobs[i] = trace.Job{
			Name: j.id.String(), Budget: path, User: j.request.User, Workers: *j.request.Workers,
			NoRequeue: j.request.NoRequeue,
			Submit:    j.submittedAt.Sub(r.Start), Duration: duration, Recorded: recorded,
		}
	}
	return t
}

// nearestOffer returns the shortest guarantee that covers the one wanted, or else the longest.
func nearestOffer(offers []time.Duration, wanted time.Duration) time.Duration {
	i, _ := slices.BinarySearch(offers, wanted)
	return offers[min(i, len(offers)-1)]
}

// A guesser fills in what the log does not say of a job from what it says of the others.
type guesser struct {
	finished []time.Duration // the work of the jobs that finished, rising
	endless  time.Duration
	leave    time.Duration
}

// A source is what a job's work is known from.
type source uint8

const (
	fromRecord source = iota
	fromEstimate
	fromOthers
	fromNothing
)

func (r *Recording) guesser() guesser {
	g := guesser{endless: r.End.Sub(r.Start) + unit.Day, leave: unit.MaxDuration}
	var leaves []time.Duration
	for _, j := range r.jobs {
		if j.finished && j.work > 0 {
			g.finished = append(g.finished, j.work)
		}
		if j.leave != nil {
			leaves = append(leaves, *j.leave)
		}
	}
	slices.Sort(g.finished)
	if len(leaves) > 0 {
		slices.Sort(leaves)
		g.leave = leaves[len(leaves)/2]
	}
	return g
}

// workOf never guesses less than the job was seen to do, so under the recorded policy it ends as it did.
func (g guesser) workOf(j *job) (time.Duration, source) {
	shorter, _ := slices.BinarySearch(g.finished, j.work+time.Nanosecond)
	switch longer := g.finished[shorter:]; {
	case j.finished:
		return j.work, fromRecord
	case j.request.Estimate > j.work:
		return j.request.Estimate, fromEstimate
	case len(longer) > 0:
		return longer[len(longer)/2], fromOthers
	}
	return max(j.work, g.endless), fromNothing
}

// Assumptions says what the log does not, and what the simulations take instead.
func (r *Recording) Assumptions() []string {
	var cancelled, neverRan, unfinished int
	var sources [fromNothing + 1]int
	g := r.guesser()
	for _, j := range r.jobs {
		_, from := g.workOf(j)
		sources[from]++
		switch {
		case j.finished:
		case !j.cancelledAt.IsZero():
			cancelled++
		case !j.ran:
			neverRan++
		default:
			unfinished++
		}
	}
	leave := "a job uses all its notice, as none was seen to stop sooner"
	if g.leave != unit.MaxDuration {
		leave = fmt.Sprintf("a job leaves as soon as it was seen to, or else in the median of %s",
			unit.FormatDuration(g.leave.Round(time.Millisecond)))
	}
	assumptions := []string{
		"Users submit and cancel at the recorded times, whatever becomes of their other jobs.",
		"Jobs save their progress every jobs.checkpoint_every, and each eviction adds jobs.restart_cost to their work.",
		"Workers start at once. When told to stop, " + leave + ".",
	}
	if unknown := len(r.jobs) - sources[fromRecord]; unknown > 0 {
		assumptions = append(assumptions, fmt.Sprintf(
			"The work of %d of the %d jobs is unknown (cancelled: %d, never ran: %d, still running or stopped short: %d). "+
				"It is taken to be the user's estimate for %d, the median of the finished jobs that did more for %d, and endless for %d.",
			unknown, len(r.jobs), cancelled, neverRan, unfinished, sources[fromEstimate], sources[fromOthers],
			sources[fromNothing]))
	}
	if r.deferrals+r.retries+r.updates > 0 {
		assumptions = append(assumptions, fmt.Sprintf(
			"Each job is queued when and as it was submitted, and is not retried. Left out are waits for a dependency, an array's limit or a release (%d), retries and requeues (%d) and updates (%d).",
			r.deferrals, r.retries, r.updates))
	}
	if r.outages > 0 {
		assumptions = append(assumptions,
			fmt.Sprintf("A node that was lost is drained at once, until it returned (outages: %d).", r.outages))
	}
	if r.reservations > 0 {
		assumptions = append(assumptions, fmt.Sprintf(
			"Reservations are asked for again (%d). One that cannot be kept is left out, with its jobs.", r.reservations))
	}
	if r.refits > 0 {
		assumptions = append(assumptions,
			fmt.Sprintf("Nodes keep the hardware that they first had (changes left out: %d).", r.refits))
	}
	return assumptions
}
