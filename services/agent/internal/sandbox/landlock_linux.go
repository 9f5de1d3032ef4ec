package sandbox

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
)

// lockMounts puts the job under Landlock, if the kernel has it, with rules that deny next to nothing. Any rules at
// all keep a process from changing mounts, and from looking into a process that is outside them.
func lockMounts() error {
	// The first version forbids moving a file to another directory.
	if version, _ := ll.LandlockGetABIVersion(); version < 2 {
		return nil
	}
	config := landlock.Config{HandledAccessFS: ll.AccessFSMakeBlock | ll.AccessFSRefer}
	return config.RestrictPaths(landlock.PathAccess(ll.AccessFSRefer, "/"))
}

const fileAccess = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSTruncate

// allowAllBut allows whatever lies beside the hidden paths and their ancestors. It needs Linux 6.2, before which
// Landlock lets any file be truncated.
//
// Under Landlock alone, a job can still list the names of hidden files, and change their modes.
func allowAllBut(hidden Paths) error {
	// A right on a directory holds for all below it, so to let jobs list the ancestors is to let them list everything.
	dirAccess := landlock.V3.HandledAccessFS &^ ll.AccessFSReadDir
	ancestors := hidden.Ancestors()
	var rules []landlock.Rule
	for _, dir := range ancestors {
		entries, _ := os.ReadDir(dir) // what cannot be listed stays closed
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			switch info, err := os.Lstat(path); {
			case err != nil || slices.Contains(hidden, path) || slices.Contains(ancestors, path):
			case info.Mode()&os.ModeSymlink != 0: // a rule would open up the target, which may be hidden
			case info.IsDir():
				rules = append(rules, landlock.PathAccess(dirAccess, path).IgnoreIfMissing())
			default:
				rules = append(rules, landlock.PathAccess(fileAccess, path).IgnoreIfMissing())
			}
		}
	}
	return landlock.Config{HandledAccessFS: dirAccess}.RestrictPaths(rules...)
}
