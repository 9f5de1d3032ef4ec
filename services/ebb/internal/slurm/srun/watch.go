package srun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/command"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/peer"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/stepv1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/tasks"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/input/sbatch"
)

var errNeedsMPI = notRun{errors.New(
	"this is an MPI program, which Ebb's srun cannot start; use mpirun or mpiexec in its place")}

// A watch follows a step's tasks until they have all ended.
type watch struct {
	*step
	nodes   []*nodeStream
	outputs *outputs
	news    chan news
	signals chan os.Signal

	killOnBadExit bool
	afterFirst    time.Duration // how long the other tasks may outlast the first; 0 for ever
	timeLimit     time.Duration

	stopAt, killAt <-chan time.Time
	stopping       bool
	interruptedAt  time.Time
	exitCode       int
	failure        error
}

func newWatch(s *step) (*watch, error) {
	seconds, err := s.options.count("wait")
	w := &watch{
		step: s, news: make(chan news), signals: make(chan os.Signal, 8), afterFirst: time.Duration(seconds) * time.Second,
		killOnBadExit: s.options.has("kill-on-bad-exit") && s.options.text("kill-on-bad-exit") != "0",
	}
	if err == nil && s.options.has("time") {
		if w.timeLimit, err = sbatch.ParseTimeLimit(s.options.text("time")); err != nil {
			err = fmt.Errorf("--time is %.40q, %w", s.options.text("time"), err)
		}
	}
	return w, err
}

func (w *watch) catchSignals() {
	signal.Notify(w.signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1,
		syscall.SIGUSR2)
}

// untilEnd returns the highest exit code of any task.
func (w *watch) untilEnd(ctx context.Context) error {
	if w.timeLimit > 0 {
		w.stopAt = time.After(w.timeLimit)
	}
	for running := len(w.nodes); running > 0; {
		select {
		case n := <-w.news:
			if n.err != nil {
				running--
			}
			w.take(ctx, n)
		case caught := <-w.signals:
			number, _ := caught.(syscall.Signal)
			w.pass(ctx, number)
		case <-w.stopAt:
			w.say("the step has reached its time limit")
			w.stop(ctx)
		case <-w.killAt:
			if !peer.UnderNotice() {
				w.signal(ctx, syscall.SIGKILL, true)
			}
		}
	}
	if err := cmp.Or(w.failure, w.outputs.close()); err != nil {
		return err
	}
	return command.Exit(w.exitCode)
}

func (w *watch) take(ctx context.Context, n news) {
	var err error
	switch task := n.output.GetTask(); {
	case errors.Is(n.err, io.EOF):
	case n.err != nil:
		err = notRun{fmt.Errorf("the connection to %s was lost: %s", n.node.name, codec.ErrorText(n.err))}
	case n.output.GetNeedsMpi():
		err = errNeedsMPI
	case n.output.GetExit() != nil:
		w.exited(ctx, n)
	case n.output.GetOutput() != nil:
		err = w.outputs.output[task].write(n.output.GetOutput())
	default:
		err = w.outputs.errorOutput[task].write(n.output.GetErrorOutput())
	}
	if err != nil && w.failure == nil {
		w.failure = err
		w.stop(ctx)
	}
}

func (w *watch) exited(ctx context.Context, n news) {
	exit := n.output.GetExit()
	code, how := int(exit.GetCode()), fmt.Sprint("Exited with exit code ", exit.GetCode())
	if number := syscall.Signal(exit.GetSignal()); number != 0 {
		code, how = 128+int(number), strings.ToUpper(number.String()[:1])+number.String()[1:]
	}
	w.exitCode = max(w.exitCode, code)
	if code != 0 && w.failure == nil {
		fmt.Fprintf(os.Stderr, "srun: error: %s: task %d: %s\n", n.node.name, n.output.GetTask(), how)
	}
	if code != 0 && w.killOnBadExit {
		w.stop(ctx)
	} else if w.afterFirst > 0 && w.killAt == nil {
		w.killAt = time.After(w.afterFirst)
	}
}

// stop ends the step. If the whole job is being stopped, each node ends its own tasks, and gives them their time to save.
func (w *watch) stop(ctx context.Context) {
	if w.stopping || peer.Terminating() {
		return
	}
	w.stopping = true
	w.say(fmt.Sprintf("Terminating StepId=%d.%d", w.job.Attempt.Job, w.reservation.GetStep()))
	w.signal(ctx, syscall.SIGTERM, true)
	w.killAt = time.After(tasks.KillWait)
}

// pass acts on a signal that srun itself has got.
func (w *watch) pass(ctx context.Context, number syscall.Signal) {
	switch {
	case number == syscall.SIGUSR1 || number == syscall.SIGUSR2:
		w.signal(ctx, number, false)
	case peer.NodeLost():
		for _, node := range w.nodes {
			go node.abandonIfDead(ctx)
		}
	case peer.Terminating(): // the tasks get the notice too
	case number != syscall.SIGINT:
		w.stop(ctx)
	case w.options.has("disable-status"):
		w.signal(ctx, number, true)
	case w.options.has("quit-on-interrupt") || time.Since(w.interruptedAt) < time.Second:
		w.stop(ctx)
	default:
		w.interruptedAt = time.Now()
		w.say("interrupt (one more within 1 sec to abort)")
	}
}

func (w *watch) signal(ctx context.Context, number syscall.Signal, descendants bool) {
	request := &stepv1.SignalRequest{Signal: uint32(number), Step: new(w.reservation.GetStep()), Descendants: descendants}
	for _, node := range w.nodes {
		go stepv1.NewTaskServiceClient(node.conn).SignalTasks(ctx, request) //nolint:errcheck // a node that has gone shows in its stream
	}
}
