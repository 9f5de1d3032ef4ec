package terminal

import (
	"errors"
	"os"
	"os/exec"
	"syscall"

	"github.com/creack/pty"

	"github.com/ebb-scheduler/ebb/services/agent/internal/account"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A PTY is a pseudo-terminal. What is written to its Master is typed at its Device.
type PTY struct{ Master, Device *os.File }

// OpenPTY makes one whose device is a user's, or this process's if that is nil.
func OpenPTY(size work.TerminalSize, owner *account.Account) (p PTY, err error) {
	if p.Master, p.Device, err = pty.Open(); err != nil {
		return PTY{}, err
	}
	p.Resize(size)
	if owner != nil {
		if err := p.Device.Chown(owner.UID, -1); err != nil {
			return PTY{}, errors.Join(err, p.Master.Close(), p.Device.Close())
		}
	}
	return p, nil
}

// Resize tells the programs in the terminal, if its size has changed.
func (p PTY) Resize(size work.TerminalSize) {
	_ = pty.Setsize(p.Master, &pty.Winsize{Rows: size.Rows, Cols: size.Columns}) // it fails once nothing is left to tell
}

// Control makes a device the controlling terminal, and the standard files, of a command that has yet to start.
func Control(command *exec.Cmd, device *os.File) {
	command.Stdin, command.Stdout, command.Stderr = device, device, device
	if command.SysProcAttr == nil {
		command.SysProcAttr = &syscall.SysProcAttr{}
	}
	attributes := command.SysProcAttr
	attributes.Setpgid, attributes.Setsid, attributes.Setctty = false, true, true // a new session is a new group too
}
