// Package notice sends a job its stop signal in a way that lets the training process save its state.
//
// Signalling every process would also end the helpers that the training process needs while it saves, such as its data
// loaders and a tee that carries its output. Those helpers are signalled only after the training process has exited. If
// the process that reads the output exits anyway, this package reads the pipe instead.
package notice

import (
	"io"
	"slices"
	"syscall"
	"time"

	"github.com/ebb-scheduler/ebb/services/agent/internal/process"
)

const (
	// maxRounds bounds the chase after processes that fork while the signal is being sent.
	maxRounds = 10
	// lookEvery is how often Tend looks at the job's processes.
	lookEvery = 200 * time.Millisecond
	// lingerLooks gives a spared process two seconds to end by itself. It counts looks, so frozen time is left out.
	lingerLooks = 10
)

// A Job is the processes that get the notice.
type Job struct {
	// Root is the process that they all descend from. It gets no signal itself.
	Root int
	// Except, unless it is nil, picks descendants that are not the job's.
	Except func(pid int) bool
	// Log takes the output whose reader has ended. It must be safe for concurrent use.
	Log io.Writer
}

// A Sender gives notice to one job. It is not safe for concurrent use.
type Sender struct {
	job      Job
	signal   syscall.Signal
	spared   map[int]*wait
	pipes    heldPipes
	lookedAt time.Time
	witness  int // a process that was running when Ended last looked
}

// NewSender returns a Sender that has sent nothing yet. The caller closes it once the job has ended.
func NewSender(job Job) *Sender {
	return &Sender{job: job, pipes: heldPipes{log: job.Log, held: map[pipeID]*heldPipe{}}}
}

// Send signals the job's processes, except for those that Tend signals later, and continues any that are stopped.
// It returns false if it finds no process, which is always so on a system without /proc.
func (s *Sender) Send(signal syscall.Signal) (found bool) {
	s.signal, s.spared = signal, map[int]*wait{}
	forks := newForks()
	for range maxRounds {
		t := s.look()
		due := forks.due(t)
		if len(due) == 0 {
			break
		}
		found = true
		waits := spare(t)
		s.pipes.hold(t, due, waits)
		resume(due)
		for _, p := range inSignalOrder(due) {
			if w := waits[p.pid]; w != nil {
				s.spared[p.pid] = w
				continue
			}
			forks.signalling(p)
			p.kill(signal)
		}
		forks.endRound()
	}
	return found
}

// resume comes before the signal, because the kernel hangs up on a stopped process group whose shell ends. Children
// go first, so that a shell does not find them stopped.
func resume(procs []*proc) {
	for _, p := range slices.Backward(procs) {
		if p.stopped {
			p.kill(syscall.SIGCONT)
		}
	}
}

// inSignalOrder puts parents first, so that no shell sees its child end and runs its next command. Among the rest,
// those that handle the signal go first, so that a trainer has the signal before its input ends.
func inSignalOrder(parentsFirst []*proc) []*proc {
	rank := func(p *proc) int {
		switch {
		case len(p.children) > 0:
			return 0
		case p.handles:
			return 1
		}
		return 2
	}
	return slices.SortedStableFunc(slices.Values(parentsFirst), func(a, b *proc) int { return rank(a) - rank(b) })
}

// Tend signals the spared processes that are no longer needed, and reads the pipes whose readers have ended.
// Call it often, but not while the job is frozen.
func (s *Sender) Tend() {
	if (len(s.spared) == 0 && !s.pipes.waiting()) || time.Since(s.lookedAt) < lookEvery {
		return
	}
	t := s.look()
	s.pipes.drainAbandoned(t)
	for pid, w := range s.spared {
		switch p := t.byPID[pid]; {
		case p == nil:
			delete(s.spared, pid)
		case w.needed(t):
		case w.looksLeft > 0:
			w.looksLeft--
		default:
			s.release(p)
		}
	}
}

// release includes the processes that a spared one has started since.
func (s *Sender) release(spared *proc) {
	family := spared.family()
	resume(family)
	for _, p := range inSignalOrder(family) {
		delete(s.spared, p.pid)
		p.kill(s.signal)
	}
}

// Ended reports whether all the job's processes have exited, whether or not they have been reaped.
func (s *Sender) Ended() bool {
	if readProc(s.witness, s.signal) != nil {
		return false
	}
	for _, pid := range s.pids() {
		if readProc(pid, s.signal) != nil {
			s.witness = pid
			return false
		}
	}
	return true
}

// Close returns once what is left in the job's pipes has been written to its log.
func (s *Sender) Close() { s.pipes.close() }

func (s *Sender) pids() []int {
	pids := process.Descendants(s.job.Root)
	if s.job.Except == nil {
		return pids
	}
	return slices.DeleteFunc(pids, s.job.Except)
}

func (s *Sender) look() *table {
	t := readTable(s.pids(), s.signal)
	s.lookedAt = time.Now()
	return t
}
