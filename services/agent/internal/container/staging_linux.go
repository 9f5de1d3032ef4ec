package container

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// stage mounts a directory on a path that only root can change.
func stage(dir, path string) error {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	if err := unix.Mount(dir, path, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return &os.PathError{Op: "mount on", Path: path, Err: err}
	}
	// Otherwise, unmounting it would also unmount whatever is mounted inside the original.
	return unix.Mount("", path, "", unix.MS_SLAVE|unix.MS_REC, "")
}

// unstage succeeds also if nothing was staged. It removes no files, which are the user's.
func unstage(path string) error {
	_ = unix.Unmount(path, unix.MNT_DETACH) // if it is still mounted, the next step fails
	if err := unix.Rmdir(path); err != nil && !errors.Is(err, unix.ENOENT) {
		return &os.PathError{Op: "remove", Path: path, Err: err}
	}
	return nil
}
