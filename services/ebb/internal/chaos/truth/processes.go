package truth

import (
	"fmt"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Worker is a process on a node, as the node's operating system would see it.
type Worker struct {
	work.WorkerID
	Node    work.NodeName
	Devices []int
	Share   unit.GPUs // of each device
	State   WorkerState
}

// A WorkerState says whether a process exists and runs.
type WorkerState uint8

// The states of a worker. One that is frozen, or dying after SIGKILL, does not run but keeps its GPUs.
const (
	Unstarted WorkerState = iota
	Running
	Frozen
	Dying
	Gone
)

func (s WorkerState) String() string {
	return [...]string{"unstarted", "running", "frozen", "dying", "gone"}[s]
}

// A life is when a worker really ran.
type life struct {
	Worker
	startedAt, changedAt time.Duration
	frozen               time.Duration // until changedAt
}

// A Hearing is a node's report that has reached placement.
type Hearing struct {
	SentAt time.Duration
	// DecidedBy returns the latest time at which placement can have taken it in.
	DecidedBy func() time.Duration
}

// Processes follows the workers of all nodes.
type Processes struct {
	record   *Record
	lives    map[work.AttemptID][]*life
	live     []*life // that have started, and are not gone
	hearings map[work.NodeName][]Hearing
}

func newProcesses(r *Record) *Processes {
	return &Processes{record: r, lives: map[work.AttemptID][]*life{}, hearings: map[work.NodeName][]Hearing{}}
}

// Changed takes in a worker's new state.
func (p *Processes) Changed(w Worker) {
	now := p.record.now()
	p.record.Note(w.Attempt.Job, "worker %d of attempt %s is %s on %s, GPUs %v",
		w.Rank, w.Attempt, w.State, w.Node, w.Devices)
	i := slices.IndexFunc(p.live, func(l *life) bool { return l.WorkerID == w.WorkerID && l.Node == w.Node })
	if i < 0 {
		if w.State == Gone {
			return
		}
		if slices.ContainsFunc(p.lives[w.Attempt], func(l *life) bool { return l.Rank == w.Rank }) {
			p.record.Fail(JobsRunOnce, w.Attempt.Job, "worker %d of attempt %s is started again", w.Rank, w.Attempt)
		}
		i, p.live = len(p.live), append(p.live, &life{startedAt: now})
		p.lives[w.Attempt] = append(p.lives[w.Attempt], p.live[i])
	}
	l := p.live[i]
	if l.State == Frozen {
		l.frozen += now - l.changedAt
	}
	l.Worker, l.changedAt = w, now
	switch w.State {
	case Gone:
		p.live = slices.Delete(p.live, i, i+1)
	case Frozen:
		p.record.Reach(WorkerFrozen)
	case Running:
		p.check(l)
	}
}

func (p *Processes) check(l *life) {
	for _, other := range p.live {
		if other.Attempt.Job == l.Attempt.Job && other.Attempt != l.Attempt && other.State == Running {
			p.record.Fail(JobsRunOnce, l.Attempt.Job, "attempt %s runs on %s while attempt %s runs on %s",
				l.Attempt, l.Node, other.Attempt, other.Node)
		} else if other.Attempt.Job == l.Attempt.Job && other.Attempt != l.Attempt {
			p.record.Reach(RequeuedWhileFrozen)
		}
	}
	for _, device := range l.Devices {
		var used unit.GPUs
		var users []work.AttemptID
		for _, other := range p.live {
			if other.Node == l.Node && slices.Contains(other.Devices, device) {
				used, users = used+other.Share, append(users, other.Attempt)
			}
		}
		if used > unit.GPU {
			p.record.Fail(GPUsNotShared, l.Attempt.Job, "GPU %d of %s has the attempts %v", device, l.Node, users)
		}
	}
}

// Heard takes in that a node's report has reached placement.
func (p *Processes) Heard(node work.NodeName, h Hearing) {
	p.hearings[node] = append(p.hearings[node], h)
}

// A span is how long all the workers of an attempt really ran.
type span struct {
	least, most time.Duration
	// delay is the longest that one of its nodes' reports took, which placement has no way to know.
	delay time.Duration
}

func (p *Processes) spanOf(id work.AttemptID) (s span, workers int) {
	now := p.record.now()
	var start, end, mostFrozen, allFrozen time.Duration
	for _, l := range p.lives[id] {
		start, end = max(start, l.startedAt), max(end, l.changedAt)
		frozen := l.frozen
		if l.State != Gone {
			end = now
		}
		if l.State == Frozen {
			frozen += now - l.changedAt
		}
		mostFrozen, allFrozen = max(mostFrozen, frozen), allFrozen+frozen
		for _, h := range p.hearings[l.Node] {
			if by := h.DecidedBy(); by >= l.startedAt && h.SentAt >= l.startedAt-maxReportAge {
				s.delay = max(s.delay, by-h.SentAt)
			}
		}
	}
	s.least, s.most = end-start-allFrozen, end-start
	if len(p.lives[id]) == 1 {
		s.most -= mostFrozen
	}
	return s, len(p.lives[id])
}

// maxReportAge is longer than any report is on its way.
const maxReportAge = 3 * time.Minute

func (p *Processes) leftOver() (work.JobID, string) {
	if len(p.live) == 0 {
		return 0, ""
	}
	l := p.live[0]
	return l.Attempt.Job, fmt.Sprintf("a worker of attempt %s is still on %s", l.Attempt, l.Node)
}
