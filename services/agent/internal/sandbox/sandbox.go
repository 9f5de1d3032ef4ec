// Package sandbox hides files from a job that runs as the same Unix user as the agent, because file permissions cannot
// protect them from such a job. The job sees the rest of the machine unchanged.
package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// A Method is a way to hide files.
type Method string

// The methods.
const (
	None Method = ""
	// MountNamespace covers the hidden paths with mounts that only the job sees. It needs root.
	MountNamespace Method = "mount namespace"
	// UserNamespace does the same inside a user namespace, which an ordinary user can make on most systems.
	UserNamespace Method = "user namespace"
	// Landlock allows everything beside the hidden paths. It cannot allow new files directly in a directory above one.
	Landlock Method = "Landlock"
)

// UsesMounts reports whether the job has its own copy of the machine's mounts.
func (m Method) UsesMounts() bool { return m == MountNamespace || m == UserNamespace }

// A Sandbox says what is hidden from a worker, and how. The zero Sandbox hides nothing.
type Sandbox struct {
	Method Method
	Hidden Paths
}

// AllowsNewFilesIn reports whether the sandbox lets a job create files directly in a directory.
func (s Sandbox) AllowsNewFilesIn(dir string) bool {
	return !s.Hidden.Cover(dir) && (s.Method != Landlock || !slices.Contains(s.Hidden.Ancestors(), resolve(dir)))
}

// Paths are files and directories. They are absolute, have no symbolic links, and do not contain each other.
type Paths []string

// Resolve returns the Paths that some names lead to now. It leaves out the names that lead to no file or directory.
func Resolve(names []string) Paths {
	var all []string
	for _, name := range names {
		if info, err := os.Stat(name); err == nil && (info.IsDir() || info.Mode().IsRegular()) {
			all = append(all, resolve(name))
		}
	}
	slices.Sort(all) // a directory comes before its contents
	var paths Paths
	for _, path := range all {
		if !paths.Cover(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

func resolve(name string) string {
	if absolute, err := filepath.Abs(name); err == nil {
		name = absolute
	}
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	}
	return name
}

// Cover reports whether a name leads to one of the paths, or into one.
func (p Paths) Cover(name string) bool {
	if len(p) == 0 {
		return false
	}
	name = resolve(name)
	return slices.ContainsFunc(p, func(path string) bool { return within(name, path) })
}

// CheckWorkingDir refuses a working directory that is hidden.
func (p Paths) CheckWorkingDir(dir string) error {
	if p.Cover(dir) {
		return fmt.Errorf("its working directory, %s, is among Ebb's own files, which jobs cannot reach; "+
			"name another with --chdir", dir)
	}
	return nil
}

// Under returns the paths that lie in a directory.
func (p Paths) Under(dir string) Paths {
	return slices.DeleteFunc(slices.Clone(p), func(path string) bool { return !within(path, dir) })
}

// Ancestors returns every directory above the paths, parents first, beginning with the root.
func (p Paths) Ancestors() []string {
	var dirs []string
	for _, path := range p {
		for path != filepath.Dir(path) {
			path = filepath.Dir(path)
			dirs = append(dirs, path)
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

func within(path, dir string) bool {
	below, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(below)
}

// IsDir reports whether a path is a directory.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
