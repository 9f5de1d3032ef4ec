package cgroup

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// agentLeaf is where an agent and its supervisors live in v2, which lets a group have processes or
// hand controllers to its children, but not both.
const agentLeaf = "ebb-agent"

// Own returns the group under which this process may make others: its own, in each hierarchy that
// it can write to. It fails if there is none.
func Own() (Group, error) {
	own := locate(read("/proc/self", "cgroup"), read("/proc/self", "mountinfo"))
	trouble := errors.New("this machine has no cgroups")
	refuses := func(dir string) bool {
		err := tryChild(dir)
		if err != nil {
			trouble = fmt.Errorf("no cgroup can be made: %w", err)
		}
		return err != nil
	}
	for _, controller := range controllers {
		if own.isV1(controller) && refuses(own.V1[controller]) {
			delete(own.V1, controller)
		}
	}
	if own.V2 != "" && refuses(own.V2) {
		own.V2 = ""
	}
	if own.V2 != "" && freezesInV2(own.V2) {
		delete(own.V1, Freezer) // joining one more hierarchy would slow every start
	}
	if len(own.Dirs()) == 0 {
		return Group{}, trouble
	}
	return own, nil
}

// tryChild checks that a child can be made in a directory, and that a process may be moved there.
func tryChild(dir string) error {
	child, err := os.MkdirTemp(dir, "ebb-probe-")
	if err != nil {
		return err
	}
	const writable = 2
	return errors.Join(syscall.Access(filepath.Join(dir, "cgroup.procs"), writable), os.Remove(child))
}

// locate finds a process's group from its cgroup and mountinfo files.
func locate(memberships, mounts string) Group {
	paths := map[string]string{} // by controller, of which v2's line names none
	for line := range strings.Lines(memberships) {
		if fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3); len(fields) == 3 {
			for controller := range strings.SplitSeq(fields[1], ",") {
				paths[controller] = fields[2]
			}
		}
	}
	g := Group{V1: map[Controller]string{}}
	for line := range strings.Lines(mounts) {
		// The line is "id parent device root point … - type source options".
		before, after, _ := strings.Cut(line, " - ")
		mount, system := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(system) < 3 {
			continue
		}
		dir := func(controller Controller) string {
			if below, err := filepath.Rel(mount[3], paths[string(controller)]); err == nil && filepath.IsLocal(below) {
				return filepath.Join(mount[4], below)
			}
			return ""
		}
		if system[0] == "cgroup2" {
			g.V2 = cmp.Or(g.V2, strings.TrimSuffix(dir(""), "/"+agentLeaf))
		}
		for _, c := range controllers {
			if system[0] == "cgroup" && slices.Contains(strings.Split(system[2], ","), string(c)) && !g.isV1(c) &&
				dir(c) != "" {
				g.V1[c] = dir(c)
			}
		}
	}
	return g
}

// Enable lets the group's children use a controller. In v2 this process may have to step aside for
// that, which it does only if it has the group to itself.
func (g Group) Enable(c Controller) error {
	if g.isV1(c) || c == Devices {
		return nil
	}
	if !slices.Contains(strings.Fields(read(g.V2, "cgroup.controllers")), string(c)) {
		return fmt.Errorf("the agent's cgroup has not been given the %s controller; under systemd, set Delegate=yes", c)
	}
	isRoot := read(g.V2, "cgroup.type") == "" // and so exempt
	switch residents := strings.Fields(read(g.V2, "cgroup.procs")); {
	case isRoot || len(residents) == 0:
	case slices.Equal(residents, []string{strconv.Itoa(os.Getpid())}):
		leaf := Group{V2: filepath.Join(g.V2, agentLeaf)}
		if err := leaf.Create(Limits{}); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		if err := leaf.Join(); err != nil {
			return err
		}
	default:
		return fmt.Errorf("the agent shares %s with other processes; give it a systemd unit or scope with Delegate=yes",
			g.V2)
	}
	return write(g.V2, "cgroup.subtree_control", "+"+string(c))
}
