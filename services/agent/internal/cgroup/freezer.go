package cgroup

import (
	"cmp"
	"errors"
	"os"
	"slices"
)

// Freeze suspends every process in the group or under it. Unlike SIGSTOP, no process can observe or undo this.
func (g Group) Freeze() error {
	freezer := Group{V2: cmp.Or(g.V1[Freezer], g.V2)} // only to list that one hierarchy
	if !slices.ContainsFunc(freezer.tree(), func(dir string) bool { return read(dir, "cgroup.procs") != "" }) {
		return errors.New("no process is in a cgroup that can be frozen")
	}
	return g.setFreezer("FROZEN", "1")
}

// Thaw lets the processes run again.
func (g Group) Thaw() error { return g.setFreezer("THAWED", "0") }

func (g Group) setFreezer(v1, v2 string) error {
	if g.isV1(Freezer) {
		return g.set(Freezer, "freezer.state", v1)
	}
	return g.set(Freezer, "cgroup.freeze", v2)
}

// freezesInV2 reports whether a child of a v2 group can be frozen, which takes Linux 5.2.
func freezesInV2(dir string) bool {
	child, err := os.MkdirTemp(dir, "ebb-probe-")
	if err != nil {
		return false
	}
	defer os.Remove(child) //nolint:errcheck // it is empty
	return read(child, "cgroup.freeze") != ""
}
