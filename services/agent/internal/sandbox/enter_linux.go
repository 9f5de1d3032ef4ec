package sandbox

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Methods returns the methods that are worth trying in this process, best first.
func Methods() []Method {
	if os.Geteuid() == 0 {
		return []Method{MountNamespace, UserNamespace, Landlock}
	}
	return []Method{UserNamespace, Landlock}
}

// Prepare sets the attributes of a child that will call Enter. A Go program has threads, so it cannot move all of
// itself to new namespaces once it has started.
func (m Method) Prepare(child *syscall.SysProcAttr) {
	if m.UsesMounts() {
		child.Cloneflags |= unix.CLONE_NEWNS
	}
	if m == UserNamespace {
		child.Cloneflags |= unix.CLONE_NEWUSER
		child.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}}
		child.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}}
		child.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN}
	}
}

// Enter confines the calling thread, and any program that it runs, for good. The goroutine must be locked to its
// thread, and the process must have been started with the attributes of Prepare.
func (s Sandbox) Enter() error {
	if s.Method == None {
		return nil
	}
	if err := s.enter(); err != nil {
		return fmt.Errorf("hide Ebb's files from it (%s): %w", s.Method, err)
	}
	return nil
}

func (s Sandbox) enter() error {
	if err := os.Chdir("/"); err != nil { // the working directory may be a hidden one
		return err
	}
	var err error
	if s.Method.UsesMounts() {
		err = coverWithMounts(s.Hidden)
		if err == nil {
			err = lockMounts()
		}
	} else {
		err = allowAllBut(s.Hidden)
	}
	if err != nil {
		return err
	}
	return dropPrivileges()
}

// bypassingCapabilities would let root undo a mount, or read around it through another process, a file handle, a
// device or the kernel.
var bypassingCapabilities = []uint{
	unix.CAP_SYS_ADMIN, unix.CAP_SYS_PTRACE, unix.CAP_DAC_READ_SEARCH, unix.CAP_MKNOD, unix.CAP_SYS_RAWIO,
	unix.CAP_SYS_MODULE, unix.CAP_SYS_BOOT, unix.CAP_BPF, unix.CAP_PERFMON,
}

func dropPrivileges() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	for _, capability := range bypassingCapabilities {
		set, bit := &sets[capability/32], uint32(1)<<(capability%32)
		set.Effective &^= bit
		set.Permitted &^= bit
		set.Inheritable &^= bit
	}
	return errors.Join(
		unix.Capset(&header, &sets[0]),
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), // or root would get them back by running any program
		unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0),     // the other threads keep theirs, so no job may trace this one
	)
}
