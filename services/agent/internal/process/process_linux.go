// Package process finds all of a worker's processes, including those that have detached themselves.
package process

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// AdoptOrphans makes this process the parent of every descendant whose own parent dies.
func AdoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// Tethered returns the attributes of a child that leads a group of its own, and is killed when the
// thread that started it dies.
func Tethered() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// Tether ties this thread to its parent again, since a change of user undoes what Tethered did.
func Tether() error { return unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(syscall.SIGKILL), 0, 0, 0) }

// TetherGroup has the kernel kill a whole process group when this process dies, however it dies.
//
// It makes a pipe that is never closed, and asks for SIGKILL to be sent to the group when either end has news.
// The only news that there can be is that the other end has been closed.
func TetherGroup(group int) error {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return err
	}
	settings := [][2]int{{unix.F_SETOWN, -group}, {unix.F_SETSIG, int(unix.SIGKILL)}, {unix.F_SETFL, unix.O_ASYNC}}
	for _, end := range ends {
		for _, setting := range settings {
			if _, err := unix.FcntlInt(uintptr(end), setting[0], setting[1]); err != nil {
				return err
			}
		}
	}
	return nil
}

// Strays returns this process's descendants that have left a process group, parents first.
func Strays(group int) []int {
	pids, groups := descendants(os.Getpid())
	return slices.DeleteFunc(pids, func(pid int) bool { return groups[pid] == group })
}

// Descendants returns a process's descendants, parents first.
func Descendants(root int) []int {
	pids, _ := descendants(root)
	return pids
}

// descendants also returns the process group of each.
func descendants(root int) (pids []int, groups map[int]int) {
	children, groups := map[int][]int{}, map[int]int{}
	for _, pid := range all() {
		// The line is "pid (name) state ppid pgrp …", and a name may hold anything.
		stat := read(pid, "stat")
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > 2 {
			parent, _ := strconv.Atoi(string(fields[1]))
			children[parent] = append(children[parent], pid)
			groups[pid], _ = strconv.Atoi(string(fields[2]))
		}
	}
	for queue := children[root]; len(queue) > 0; queue = queue[1:] {
		pid := queue[0]
		queue = append(queue, children[pid]...)
		pids = append(pids, pid)
		delete(children, pid)
	}
	return pids, groups
}

func unblockSignals() error { return unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{}, nil) }

// Marked returns the live processes that were started with a variable, given as NAME=value.
func Marked(variable string) []int {
	return slices.DeleteFunc(all(), func(pid int) bool {
		return !bytes.Contains(append([]byte{0}, read(pid, "environ")...), []byte("\x00"+variable+"\x00"))
	})
}

func all() (pids []int) {
	entries, _ := os.ReadDir("/proc") // without it, only the process group can be reached
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

func read(pid int, file string) []byte {
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + file) // processes come and go
	return data
}
