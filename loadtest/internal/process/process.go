// Package process runs a test's servers as child processes, each with its own log. It also waits for conditions to
// become true.
package process

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// stopWithin is how long a process has between SIGTERM and SIGKILL.
const stopWithin = 10 * time.Second

// A Process is a server that can be ended and started again. It is not safe for concurrent use.
type Process struct {
	Name string
	// Dir is where it runs, and where every run appends to NAME.log.
	Dir  string
	Args []string
	// Env, left out, is this program's.
	Env []string

	command *exec.Cmd
	done    chan struct{}
}

// Log returns the path of its log.
func (p *Process) Log() string { return filepath.Join(p.Dir, p.Name+".log") }

// Start runs it in a process group of its own, so that Ctrl-C reaches it only through its parent.
func (p *Process) Start() error {
	log, err := os.OpenFile(p.Log(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	fmt.Fprintf(log, "=== started at %s\n", time.Now().Format(time.RFC3339Nano))
	command := exec.CommandContext(context.Background(), p.Args[0], p.Args[1:]...)
	command.Dir, command.Env, command.Stdout, command.Stderr, command.SysProcAttr = p.Dir, p.Env, log, log,
		childAttributes()
	if err := command.Start(); err != nil {
		return fmt.Errorf("start %s: %w", p.Name, err)
	}
	done := make(chan struct{})
	go func() {
		_ = command.Wait() // Exited says how it ended
		close(done)
	}()
	p.command, p.done = command, done
	return nil
}

// Exited returns an error if it has been started, and has ended since.
func (p *Process) Exited() error {
	select {
	case <-p.done:
		return fmt.Errorf("%s has ended (%v); see %s", p.Name, p.command.ProcessState, p.Log())
	default:
		return nil
	}
}

// Signal does nothing to a process that is not running.
func (p *Process) Signal(signal syscall.Signal) {
	if p.command != nil {
		_ = p.command.Process.Signal(signal)
	}
}

// Kill returns once it is gone.
func (p *Process) Kill() {
	if p.command != nil {
		p.Signal(syscall.SIGKILL)
		<-p.done
	}
}

// Stop lets it shut down cleanly, if it does so in time.
func (p *Process) Stop() {
	if p.command == nil {
		return
	}
	p.Signal(syscall.SIGTERM)
	select {
	case <-p.done:
	case <-time.After(stopWithin):
		p.Kill()
	}
}

// Memory returns the bytes of it that are resident. It needs Linux.
func (p *Process) Memory() (int64, error) {
	pages, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", p.command.Process.Pid))
	if err != nil {
		return 0, err
	}
	var size, resident int64
	_, err = fmt.Sscan(string(pages), &size, &resident)
	return resident * int64(os.Getpagesize()), err
}

// Output runs a command to its end. If that fails, the error has all that it printed.
func Output(command *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); err != nil {
		return "", fmt.Errorf("%s: %w: %s",
			strings.Join(command.Args, " "), err, strings.TrimSpace(stdout.String()+stderr.String()))
	}
	return stdout.String(), nil
}

// Await tries a condition until it returns nil. It gives up when patience or the context ends, or
// when one of the processes does, and then says what the condition last returned.
func Await(
	ctx context.Context, patience time.Duration, condition func(context.Context) error, needed ...*Process,
) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("gave up after %v", patience))
	defer cancel()
	var last error
	for pause := 10 * time.Millisecond; ; pause = min(pause*3/2, 500*time.Millisecond) {
		err := condition(ctx)
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil { // a try that was cut short says less than the one before
			last = err
		}
		for _, p := range needed {
			if exit := p.Exited(); exit != nil {
				return errors.Join(exit, last)
			}
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), last)
		}
	}
}
