package core_test

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/tidwall/btree"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/core"
)

// An input is what a decision is made on.
type input string

const (
	submission   input = "submit"
	eviction     input = "evict" // an hp submission for which others are evicted
	cancellation input = "cancel"
	start        input = "start"
	end          input = "end"
	timer        input = "timer" // the core asked to be woken
	heartbeat    input = "heartbeat"
)

const (
	heartbeatEvery = 25 * time.Second // with no news; as seldom as keeps a node ready
	launchTime     = 2 * time.Second
	leaveTime      = 20 * time.Second // after a notice
)

// traffic plays a campus's users and agents to a core, on a virtual clock.
type traffic struct {
	*campus
	tb    testing.TB
	core  *core.Core
	now   time.Time
	exits map[work.JobID]time.Time
	news  *btree.BTreeG[news]
	// The nodes take turns to send a heartbeat.
	nextBeat time.Time
	beats    int
	// decided is told of each decision, and how long it really took.
	decided func(input, time.Duration, []event.Event)
	// committed is shown what the core hands over at a time.
	committed func([]event.Event)
	// longestPause is the longest that the core has kept commands waiting.
	longestPause time.Duration
	// interrupted is whether inputs may come between the slices of a round.
	interrupted bool
}

// news is a time at which a node has something to report.
type news struct {
	at   time.Time
	node work.NodeName
}

// timed returns how long some work really takes.
//
//nolint:forbidigo // the core's own clock is virtual
func timed(do func()) time.Duration {
	began := time.Now()
	do()
	return time.Since(began)
}

func newTraffic(tb testing.TB, gpus int, seed uint64) *traffic {
	return &traffic{
		campus: newCampus(gpus, seed), tb: tb, core: core.New(), now: time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC),
		exits: map[work.JobID]time.Time{}, decided: func(input, time.Duration, []event.Event) {},
		committed: func([]event.Event) {},
		news: btree.NewBTreeG(func(a, b news) bool {
			return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.node, b.node)) < 0
		}),
	}
}

// fill loads the cluster over some hours, and then queues ten jobs for each of its GPUs.
func (t *traffic) fill() {
	const steps, filling = 24, 4 * time.Hour
	gpus := 8 * len(t.nodes)
	must(t)(t.core.Configure(t.now, t.config, "", ""))
	for _, n := range t.nodes {
		must(t)(t.core.Heartbeat(t.now, core.Report{Inventory: n}))
	}
	full := t.now.Add(filling)
	for range steps {
		for asked := unit.GPUs(0); asked < unit.GPUs(gpus)*unit.GPU/steps; {
			asked += t.core.State().Job(t.submit(t.request(true))).GPUs()
		}
		for _, e := range t.tick() {
			if placed, ok := e.(event.AttemptPlaced); ok {
				t.exits[placed.Attempt.Job] = full.Add(t.runTime())
				t.expect(placed.Attempt.Job, t.exits[placed.Attempt.Job])
				for rank, slot := range placed.Slots {
					t.core.Observe(t.now, slot.Node,
						[]work.WorkerReport{
							{WorkerID: work.WorkerID{Attempt: placed.Attempt, Rank: rank}, StartedAt: t.now},
						})
				}
			} else {
				t.follow(e)
			}
		}
		t.take()
		t.now = t.now.Add(filling / steps)
	}
	for range 10 * gpus {
		t.submit(t.request(true))
		t.take()
	}
	t.core.Lead(t.now)
	t.nextBeat = t.now
	t.decide(timer, func() {})
}

func (t *traffic) held() (gpus unit.GPUs) {
	for _, n := range t.core.State().Nodes() {
		gpus += n.Size.GPUs - n.Now.GPUs()
	}
	return gpus
}

func must(t *traffic) func(any, error) {
	return func(_ any, err error) {
		if err != nil {
			t.tb.Fatal(err)
		}
	}
}

func (t *traffic) submit(r work.Request) work.JobID {
	id, err := t.core.Submit(t.now, r)
	must(t)(id, err)
	return id
}

// tick goes on until the core has nothing left to do at this instant.
func (t *traffic) tick() (events []event.Event) {
	for more := true; more; more = !t.core.Due().After(t.now) {
		t.longestPause = max(t.longestPause, timed(func() { t.core.Tick(t.now) }))
		events = append(events, t.take()...)
		if t.interrupted && !t.core.Due().After(t.now) && t.random.IntN(2) == 0 {
			t.now = t.now.Add(100 * time.Millisecond)
			break
		}
	}
	return events
}

func (t *traffic) take() []event.Event {
	events := t.core.Take()
	if len(events) > 0 {
		t.committed(events)
	}
	return events
}

// run goes on for so many submissions, which come at one an hour for each node. For one in ten,
// some job is cancelled.
func (t *traffic) run(submissions int) {
	between := float64(time.Hour) / float64(len(t.nodes))
	nextSubmission := t.now
	for submissions > 0 {
		first, _ := t.news.Min()
		due := t.core.Due()
		t.now = unit.Later(t.now, unit.Earlier(unit.Earlier(due, first.at), unit.Earlier(nextSubmission, t.nextBeat)))
		switch {
		case !due.After(t.now) && (!t.interrupted || t.random.IntN(2) == 0 || !t.hasInput(first, nextSubmission)):
			t.decide(timer, func() {})
		case !t.nextBeat.After(t.now):
			t.report(t.nodes[t.beats%len(t.nodes)].Node)
			t.nextBeat, t.beats = t.nextBeat.Add(heartbeatEvery/time.Duration(len(t.nodes))), t.beats+1
		case !nextSubmission.After(t.now):
			r := t.request(false)
			t.decide(submission, func() { t.submit(r) })
			if t.random.IntN(10) == 0 {
				id := 1 + work.JobID(t.random.Int64N(int64(t.core.State().LastJob)))
				t.decide(cancellation, func() { must(t)(id, t.core.Cancel(t.now, id, "")) })
			}
			nextSubmission, submissions = t.now.Add(time.Duration(between*t.random.ExpFloat64())), submissions-1
		default:
			t.news.Delete(first)
			t.report(first.node)
		}
	}
}

func (t *traffic) hasInput(first news, nextSubmission time.Time) bool {
	return !unit.Earlier(first.at, unit.Earlier(nextSubmission, t.nextBeat)).After(t.now)
}

func (t *traffic) report(name work.NodeName) {
	node := t.core.State().Node(name)
	var workers []work.WorkerReport
	for _, a := range node.Attempts {
		var r work.WorkerReport
		if launched := a.PlacedAt.Add(launchTime); !launched.After(t.now) {
			r.StartedAt = launched
		}
		if exit := t.exits[a.ID.Job]; !exit.After(t.now) {
			r.Exit, r.ExitedAt = work.Exited, exit
		}
		for rank, slot := range a.Slots {
			r.WorkerID = (work.WorkerID{Attempt: a.ID, Rank: rank})
			if slot.Node == name {
				workers = append(workers, r)
			}
		}
	}
	t.decide(heartbeat, func() {
		must(t)(t.core.Heartbeat(t.now, core.Report{Inventory: t.nodes[node.Order()], Workers: workers}))
	})
}

// decide times an input together with all that the core then has to do.
func (t *traffic) decide(in input, give func()) {
	var events []event.Event
	took := timed(func() {
		give()
		events = t.tick()
	})
	switch {
	case in == heartbeat && slices.ContainsFunc(events, is[event.AttemptEnded]):
		in = end
	case in == heartbeat && len(events) > 0:
		in = start
	case in == submission && slices.ContainsFunc(events, is[event.AttemptEvicted]):
		in = eviction
	}
	for _, e := range events {
		t.follow(e)
	}
	t.decided(in, took, events)
}

func is[E event.Event](e event.Event) bool {
	_, ok := e.(E)
	return ok
}

// follow does what agents do on an event.
func (t *traffic) follow(e event.Event) {
	switch id := event.JobOf(e); e.(type) {
	case event.AttemptPlaced:
		t.exits[id] = t.now.Add(launchTime + t.runTime())
		t.expect(id, t.now.Add(launchTime))
		t.expect(id, t.exits[id])
	case event.AttemptEvicted, event.AttemptStopOrdered:
		t.exits[id] = unit.Earlier(t.exits[id], t.now.Add(leaveTime))
		t.expect(id, t.exits[id])
	}
}

func (t *traffic) expect(id work.JobID, at time.Time) {
	for _, node := range t.core.State().Job(id).Attempt.Nodes() {
		t.news.Set(news{at, node})
	}
}
