package sandbox

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// coverWithMounts replaces each hidden directory with an empty one, and each hidden file with one that cannot be
// opened. It must run in a mount namespace of its own.
func coverWithMounts(hidden Paths) error {
	// The machine's later mounts still reach the job, but the job's do not reach the machine.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return fmt.Errorf("separate its mounts from the machine's: %w", err)
	}
	dirs := slices.DeleteFunc(slices.Clone(hidden), func(path string) bool { return !IsDir(path) })
	files := slices.DeleteFunc(slices.Clone(hidden), IsDir)
	if len(dirs) == 0 {
		return errors.New("the agent's directory is missing")
	}
	// The mounts that help to do this go on a directory that is covered afterwards.
	stage := dirs[0]
	if err := pin(hidden.Ancestors()[1:], stage); err != nil {
		return err
	}
	if err := coverFiles(files, stage); err != nil {
		return err
	}
	for _, dir := range dirs {
		if err := unix.Mount("ebb", dir, "tmpfs", unix.MS_RDONLY, "mode=0111"); err != nil {
			return fmt.Errorf("cover %s: %w", dir, err)
		}
	}
	return nil
}

// pin keeps directories from being renamed, which would move a hidden path to where the next job could read it.
//
// The kernel refuses to rename a directory that is a mount point anywhere in the namespace. So copies of the
// directories are stacked on the stage, where the next mount makes each a mount point. Mounting them in place would
// make it fail to rename a file from one of them to another.
func pin(dirs []string, stage string) error {
	var copies []int
	for _, dir := range dirs {
		tree, err := unix.OpenTree(unix.AT_FDCWD, dir, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
		if err != nil {
			return fmt.Errorf("copy the mount of %s: %w", dir, err)
		}
		defer unix.Close(tree) //nolint:errcheck // nothing was written
		copies = append(copies, tree)
	}
	for _, tree := range copies {
		if err := unix.MoveMount(tree, "", unix.AT_FDCWD, stage, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
			return fmt.Errorf("mount on %s: %w", stage, err)
		}
	}
	return nil
}

// coverFiles uses a socket, which not even root can open.
func coverFiles(files []string, stage string) error {
	if len(files) == 0 {
		return nil
	}
	if err := unix.Mount("ebb", stage, "tmpfs", 0, ""); err != nil {
		return fmt.Errorf("mount on %s: %w", stage, err)
	}
	socket := filepath.Join(stage, "hidden")
	if err := unix.Mknod(socket, unix.S_IFSOCK, 0); err != nil {
		return fmt.Errorf("make %s: %w", socket, err)
	}
	for _, file := range files {
		if err := unix.Mount(socket, file, "", unix.MS_BIND, ""); err != nil {
			return fmt.Errorf("cover %s: %w", file, err)
		}
	}
	return nil
}
