// Package tty manages the user's local terminal while it is attached to a terminal in a job.
package tty

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"golang.org/x/term"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec/link"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
)

// DetachKeys is how people are told to leave.
const DetachKeys = "Ctrl-] d"

const escapeKey = 0x1d // Ctrl-]

// plainModes undoes what a full-screen program may have left on: the other screen, a hidden cursor,
// mouse reports, bracketed paste and colours.
const plainModes = "\x1b[?1047l\x1b[?25h\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?2004l\x1b[0m"

// ErrDetached means that the user has left, by the keys or by closing the terminal.
var ErrDetached = errors.New("detached")

// Size returns that of the terminal on standard input.
func Size() (*ebbv1.TerminalSize, error) {
	columns, rows, err := term.GetSize(syscall.Stdin)
	if err != nil {
		return nil, refusal.Invalid.Errorf("standard input is not a terminal, and this needs one")
	}
	return &ebbv1.TerminalSize{Rows: uint32(rows), Columns: uint32(columns)}, nil
}

// A Terminal turns keys and changes of size into frames. It reads standard input until the program ends.
type Terminal struct {
	// Frames holds some, so that the keys that detach are seen while the cluster is out of reach.
	Frames   chan *ebbv1.SessionFrame
	Detached chan struct{}
	reading  sync.Once
}

// New returns a Terminal that has yet to be touched.
func New() *Terminal {
	return &Terminal{Frames: make(chan *ebbv1.SessionFrame, 256), Detached: make(chan struct{})}
}

// Raw passes on every key as it is while a function runs, and then restores the terminal.
func (t *Terminal) Raw(use func() error) (err error) {
	t.reading.Do(t.read)
	before, err := term.MakeRaw(syscall.Stdin)
	if err != nil {
		return err
	}
	defer func() {
		_ = term.Restore(syscall.Stdin, before) // it fails for a terminal that has been closed
		if err != nil {
			fmt.Println(plainModes)
		}
	}()
	return use()
}

func (t *Terminal) read() {
	detach := sync.OnceFunc(func() { close(t.Detached) })
	resized, ended := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	signal.Notify(ended, syscall.SIGHUP, syscall.SIGQUIT) // or they would leave it raw
	// So would this one, but a dropped connection raises it too. A write that matters fails without it.
	signal.Ignore(syscall.SIGPIPE)
	go func() {
		<-ended
		detach()
	}()
	go func() {
		for range resized {
			if size, err := Size(); err == nil {
				t.Frames <- &ebbv1.SessionFrame{Kind: &ebbv1.SessionFrame_Resize{Resize: size}}
			}
		}
	}()
	go func() {
		defer detach()
		var e escaper
		for buffer := make([]byte, 4096); ; {
			n, err := os.Stdin.Read(buffer)
			keys, leave := e.filter(buffer[:n])
			if len(keys) > 0 {
				t.Frames <- link.Input(keys)
			}
			if leave || err != nil {
				return
			}
		}
	}()
}

// An escaper holds Ctrl-] back until the next key. Twice, it stands for itself.
type escaper struct{ escaped bool }

func (e *escaper) filter(typed []byte) (keys []byte, detach bool) {
	for _, key := range typed {
		escaped := e.escaped
		e.escaped = !escaped && key == escapeKey
		switch {
		case escaped && key == 'd':
			return keys, true
		case escaped && key != escapeKey:
			keys = append(keys, escapeKey, key)
		case !e.escaped:
			keys = append(keys, key)
		}
	}
	return keys, false
}
