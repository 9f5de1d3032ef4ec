package supervisor

import (
	"fmt"
	"io"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/ebb-scheduler/ebb/services/agent/allocation"
	"github.com/ebb-scheduler/ebb/services/agent/core"
	"github.com/ebb-scheduler/ebb/services/agent/internal/process"
	"github.com/ebb-scheduler/ebb/services/agent/internal/terminal"
	"github.com/ebb-scheduler/ebb/services/agent/internal/workerdir"
	"github.com/ebb-scheduler/ebb/services/internal/codec/link"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

const (
	// maxSessions is for a worker's terminal, and again for its commands.
	maxSessions = 16
	// A job of salloc has a session for each srun, even for one that waits.
	maxSlurmSessions = 256
	// A terminal that nobody is attached to for this long is hung up.
	maxUnattended = time.Hour
	// A terminal that has ended waits this long for its client, unless the GPUs are wanted.
	linger = 5 * time.Second
)

// sessions are the ways into a worker: its terminal, and commands that are run inside it.
type sessions struct {
	terminal *terminal.Terminal // nil unless the job is interactive
	idle     idleTimer
	hungUp   bool
	forwards atomic.Int32 // connections of ebb port-forward that are open
	// Each command watches the reading end of this pipe, and is killed when it closes.
	lifeline *os.File
	closed   bool
}

// openSessions must come before the worker starts.
func (s *supervisor) openSessions() error {
	watched, lifeline, err := os.Pipe()
	if err != nil {
		return err
	}
	s.lifeline = lifeline
	if err := s.accept(workerdir.ExecSocket, func(conn *net.UnixConn) { execute(s.dir, conn, watched) }); err != nil {
		return err
	}
	if err := s.accept(workerdir.PortSocket, s.forward); err != nil || !s.order.Terminal.Exists() {
		return err
	}
	pty, err := terminal.OpenPTY(s.order.Terminal, s.order.User)
	if err != nil {
		return fmt.Errorf("make its terminal: %w", err)
	}
	s.terminal = terminal.New(pty)
	return s.accept(workerdir.TerminalSocket, func(conn *net.UnixConn) {
		framed := workerdir.Framed(conn)
		if first, err := framed.Recv(); err == nil && first.GetOpen() != nil {
			s.terminal.Serve(first.GetOpen(), link.New(framed))
		}
	})
}

// accept serves a socket for as long as the supervisor lives.
func (s *supervisor) accept(socket workerdir.Socket, serve func(*net.UnixConn)) error {
	listener, err := s.dir.Listen(socket)
	if err != nil && !s.order.Terminal.Exists() {
		return nil // a batch job is worth running even where no socket can be made
	} else if err != nil {
		return fmt.Errorf("make its socket: %w", err)
	}
	most := maxSessions
	if socket == workerdir.PortSocket {
		most = maxForwards
	} else if s.order.Env[allocation.FileVariable] != "" {
		most = maxSlurmSessions
	}
	go func() {
		for open := make(chan struct{}, most); ; {
			conn, err := listener.AcceptUnix()
			if err != nil {
				time.Sleep(pollEvery)
				continue
			}
			select {
			case open <- struct{}{}:
				go func() {
					serve(conn)
					<-open
					_ = conn.Close()
				}()
			default:
				_ = workerdir.Framed(conn).Send(link.Refusal(
					"the worker has %d sessions, which is the most; end one first", most))
				_ = conn.Close()
			}
		}
	}()
	return nil
}

// execute hands a connection to a process of its own, whose descendants are thus the command's alone.
func execute(dir workerdir.Dir, conn *net.UnixConn, lifeline *os.File) {
	socket, err := conn.File()
	if err != nil {
		return
	}
	defer socket.Close()
	child, err := process.Self(ExecCommand, string(dir))
	if err == nil {
		child.Env, child.ExtraFiles = os.Environ(), []*os.File{socket, lifeline} // the variables are a container runtime's
		err = child.Start()
	}
	if err != nil {
		_ = workerdir.Framed(conn).Send(link.Refusal("start the command: %v", err))
		return
	}
	_ = child.Wait() // reap may get to it first
}

// device returns that of the job's terminal, or nil.
func (s *sessions) device() *os.File {
	if s.terminal == nil {
		return nil
	}
	return s.terminal.Device
}

// noticeLog returns where output goes whose reader has ended during the notice. An interactive job's is not kept.
func (s *sessions) noticeLog(output io.Writer) io.Writer {
	if s.terminal != nil {
		return io.Discard
	}
	return output
}

// tendTerminal ends an interactive job by hanging up, as shells expect: they ignore most other signals.
func (s *supervisor) tendTerminal(now core.Instant) {
	switch {
	case s.terminal == nil || s.hungUp || s.closed:
	case s.state.Notice.Given():
		s.terminal.Warn(s.deadline.Add(-work.HangUpGrace))
		if now >= s.state.Notice.KillAt.Add(-work.HangUpGrace) {
			s.hangUp()
		}
	case s.idle.update(now, s.state.Control.Renewed, s.attended()) > maxUnattended:
		s.state.Status.Detail = "nobody was attached to its terminal for an hour"
		s.state.Notice.KillAt = now.Add(work.HangUpGrace)
		s.hangUp()
	}
}

// attended reports whether anyone may be using the job. A workspace with GPUs is judged by their use instead.
func (s *supervisor) attended() bool {
	return s.terminal.Attached() || s.forwards.Load() > 0 || (s.order.ScreenFile != "" && s.order.HasGPUs)
}

func (s *supervisor) hangUp() {
	s.hungUp = true
	s.worker.signal(syscall.SIGHUP)
}

// closeSessions follows the end of the worker's command.
func (s *supervisor) closeSessions() {
	_ = s.lifeline.Close()
	s.closed = true
}

// finishTerminal follows the end of the worker's last process.
func (s *supervisor) finishTerminal() {
	if s.terminal == nil || s.state.Status.StartedAt.IsZero() {
		return
	}
	_ = s.terminal.Device.Close() // the last copy, so the output ends
	if s.state.Control.Stopping {
		s.terminal.Linger(linger / 10)
	} else {
		s.terminal.Linger(linger)
	}
	s.saveScreen()
}

// saveScreen keeps the last of a workspace's terminal for its next attempt, which works without it too.
func (s *supervisor) saveScreen() {
	if s.order.ScreenFile == "" {
		return
	}
	if file, err := startAppender(s.dir, s.order, screenStream, func(string) {}); err == nil {
		_, _ = file.Write(s.terminal.Screen()) // an appender reports no error
		file.finish()
	}
}
