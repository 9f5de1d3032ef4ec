package supervisor

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/ebb-scheduler/ebb/services/agent/internal/process"
	"github.com/ebb-scheduler/ebb/services/agent/internal/workerdir"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// AppendCommand is the argument with which this program must call Append.
const AppendCommand = "append-output"

// streamVariable tells Append which of the worker's streams it serves.
const streamVariable = "EBB_STREAM"

// screenStream is the number of a workspace's terminal among its streams.
const screenStream = -1

func fileOf(order workerdir.Order, stream int) string {
	if stream == screenStream {
		return order.ScreenFile
	}
	return filesOf(order)[stream]
}

// filePatience is how long an output file may take to open, or hold up the worker's writing.
const filePatience = 30 * time.Second

// An appender is the process that writes a worker's output file. It has the rights and the disk
// quota of the job's user, and can be killed if its file system hangs. It reports a line when the
// file is open, which is empty unless that failed, and another if a write fails.
type appender struct {
	process *os.Process
	input   *os.File
	note    func(string)
	gone    chan struct{}
	hurried sync.Once
	stalled bool
	warned  bool
}

// startAppender returns once the file of one of the worker's streams is open.
func startAppender(dir workerdir.Dir, order workerdir.Order, stream int, note func(string)) (*appender, error) {
	child, err := process.Self(AppendCommand, string(dir))
	if err != nil {
		return nil, err
	}
	child.Env = []string{fmt.Sprint(streamVariable, "=", stream)}
	child.SysProcAttr = &syscall.SysProcAttr{}
	order.Sandbox.Method.Prepare(child.SysProcAttr)
	childInput, input, inputErr := os.Pipe()
	reports, childReports, reportsErr := os.Pipe()
	child.Stdin, child.Stdout = childInput, childReports
	err = errors.Join(inputErr, reportsErr)
	if err == nil {
		err = child.Start()
	}
	if err := errors.Join(err, childInput.Close(), childReports.Close()); err != nil {
		return nil, fmt.Errorf("its output file: %w", err)
	}

	lines := bufio.NewReader(reports)
	_ = reports.SetReadDeadline(time.Now().Add(filePatience)) // pipes support it
	switch failure, err := lines.ReadString('\n'); {
	case err != nil:
		_ = child.Process.Kill() // it may have died
		return nil, fmt.Errorf("its output file: %s did not open within %s",
			fileOf(order, stream), unit.FormatDuration(filePatience))
	case failure != "\n":
		return nil, errors.New(strings.TrimSpace(failure))
	}
	_ = reports.SetReadDeadline(time.Time{})
	a := &appender{process: child.Process, input: input, note: note, gone: make(chan struct{})}
	go func() {
		defer close(a.gone)
		for line, err := lines.ReadString('\n'); err == nil; line, err = lines.ReadString('\n') {
			note("the output file lacks some of the output: " + strings.TrimSpace(line))
		}
	}()
	return a, nil
}

// Write waits for a slow file, but drops what comes while one has stalled.
func (a *appender) Write(data []byte) (int, error) {
	patience := filePatience
	if a.stalled {
		patience = time.Millisecond
	}
	_ = a.input.SetWriteDeadline(time.Now().Add(patience)) // pipes support it
	_, err := a.input.Write(data)
	a.stalled = err != nil
	if a.stalled && !a.warned {
		a.warned = true
		a.note("the output file lacks some of the output: it has stopped taking any")
	}
	return len(data), nil
}

// is spares it the worker's signals, which would cost the file the worker's last words.
func (a *appender) is(pid int) bool { return a != nil && a.process.Pid == pid }

// hurry gives it a little longer, and no more.
func (a *appender) hurry() {
	if a != nil {
		a.hurried.Do(func() { time.AfterFunc(lastWords, func() { _ = a.process.Kill() }) }) // it has usually ended
	}
}

func (a *appender) finish() {
	a.input.Close()
	a.hurry()
	select {
	case <-a.gone:
	case <-time.After(2 * lastWords): // the kernel cannot always end a process that waits for a disk
	}
}

// Append copies standard input to a worker's output file. After a write has failed it goes on
// trying, since a full disk may be cleared.
func Append(dir workerdir.Dir) error {
	runtime.LockOSThread()                                         // the sandbox belongs to this thread
	signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP) // it ends with its input
	file, err := openOutputFile(dir)
	if err != nil {
		_, err = fmt.Println(err)
		return err
	}
	fmt.Println()
	var failed sync.Once
	complain := func(err error) {
		if err != nil {
			failed.Do(func() { fmt.Println(err) })
		}
	}
	for buffer := make([]byte, 64<<10); ; {
		n, err := os.Stdin.Read(buffer)
		if errors.Is(err, io.EOF) {
			complain(file.Close())
			return nil
		} else if err != nil {
			return err
		}
		_, err = file.Write(buffer[:n])
		complain(err)
	}
}

// openOutputFile gives up its privileges before it touches anything that the job has chosen.
func openOutputFile(dir workerdir.Dir) (*os.File, error) {
	order, _, err := dir.Order().Load()
	if err != nil {
		return nil, err
	}
	if err := actAsJob(order); err != nil {
		return nil, err
	}
	stream, _ := strconv.Atoi(os.Getenv(streamVariable))
	path, flags := fileOf(order, stream), os.O_WRONLY|os.O_CREATE|os.O_APPEND|syscall.O_NOCTTY
	if order.Truncate || stream == screenStream {
		flags |= os.O_TRUNC
	}
	// This process is outside the worker's cgroup, so it must not open a device on the job's behalf.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() && path != os.DevNull {
		return nil, fmt.Errorf("its output file: %s is not a regular file", path)
	}
	file, err := os.OpenFile(path, flags, 0o666) //nolint:gosec // the umask applies, as in a shell
	if err != nil {
		return nil, fmt.Errorf("its output file: %w", err)
	}
	return file, nil
}
