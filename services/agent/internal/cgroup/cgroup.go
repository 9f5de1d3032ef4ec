// Package cgroup groups a worker's processes and limits their resources. It uses cgroups v2, v1 or both.
package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// A Controller is a part of the kernel that limits one thing.
type Controller string

// The controllers that Ebb uses.
const (
	CPU       Controller = "cpu"
	CPUSet    Controller = "cpuset"
	Memory    Controller = "memory"
	Processes Controller = "pids"
	Devices   Controller = "devices"
	Freezer   Controller = "freezer"
)

var controllers = []Controller{CPU, CPUSet, Memory, Processes, Devices, Freezer}

// A Group is one cgroup, as a directory in each hierarchy. The zero Group holds and limits nothing.
type Group struct {
	V2 string
	V1 map[Controller]string // these controllers are not v2's
}

// Child returns a group under this one.
func (g Group) Child(name string) Group {
	child := Group{V1: map[Controller]string{}}
	if g.V2 != "" {
		child.V2 = filepath.Join(g.V2, name)
	}
	for controller, dir := range g.V1 {
		child.V1[controller] = filepath.Join(dir, name)
	}
	return child
}

// Dirs returns the group's directories. Controllers that are mounted together share one.
func (g Group) Dirs() []string {
	dirs := slices.Compact(slices.Sorted(maps.Values(g.V1)))
	if g.V2 != "" {
		dirs = append(dirs, g.V2)
	}
	return dirs
}

// Create makes the group. If it fails, Destroy removes what it made.
func (g Group) Create(limits Limits) error {
	for _, dir := range g.Dirs() {
		if err := os.Mkdir(dir, 0o755); err != nil { //nolint:gosec // runtimes size themselves by reading their limits
			return err
		}
	}
	if err := g.inheritCPUs(); err != nil {
		return err
	}
	return g.limit(limits)
}

// Join moves this process into the group.
func (g Group) Join() error {
	for _, dir := range g.Dirs() {
		if err := write(dir, "cgroup.procs", "0"); err != nil {
			return err
		}
	}
	return nil
}

// Kill sends SIGKILL to every process in the group or under it. A frozen process dies without running again.
// Destroy tells when they are gone.
func (g Group) Kill() {
	if g.V2 != "" && write(g.V2, "cgroup.kill", "1") == nil {
		return
	}
	_ = g.set(Processes, "pids.max", "0") // where this works, no fork outruns the kill
	for _, dir := range g.tree() {
		for field := range strings.FieldsSeq(read(dir, "cgroup.procs")) {
			if pid, _ := strconv.Atoi(field); pid > 0 { // one in another namespace is listed as 0
				_ = syscall.Kill(pid, syscall.SIGKILL) // it fails for a process that has just gone
			}
		}
	}
	if g.isV1(Freezer) {
		_ = g.Thaw() // in v1, a process does not die until it is thawed
	}
}

// Destroy kills what is in the group and removes it. Call it again until no process is left.
func (g Group) Destroy() (empty bool) {
	g.Kill()
	for _, dir := range slices.Backward(g.tree()) {
		if errors.Is(syscall.Rmdir(dir), syscall.EBUSY) {
			return false
		}
	}
	return true
}

// tree returns the directories of the group and of those under it, parents first.
func (g Group) tree() (dirs []string) {
	for _, top := range g.Dirs() {
		_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error { // it skips what is gone
			if err == nil && entry.IsDir() {
				dirs = append(dirs, path)
			}
			return nil
		})
	}
	return dirs
}

// OutOfMemory reports whether the kernel has killed one of the group's processes for want of memory.
func (g Group) OutOfMemory() bool {
	dir, file := g.V2, "memory.events"
	if v1, found := g.V1[Memory]; found {
		dir, file = v1, "memory.oom_control"
	}
	for line := range strings.Lines(read(dir, file)) {
		if count, found := strings.CutPrefix(line, "oom_kill "); found {
			return strings.TrimSpace(count) != "0"
		}
	}
	return false
}

func read(dir, file string) string {
	if dir == "" {
		return ""
	}
	data, _ := os.ReadFile(filepath.Join(dir, file)) // a group or controller that is not there has nothing to tell
	return string(data)
}

func write(dir, name, value string) error {
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the kernel offers no %s in %s", name, filepath.Dir(dir))
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(value)
	return errors.Join(err, file.Close())
}
