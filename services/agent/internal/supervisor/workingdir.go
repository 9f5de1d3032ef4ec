package supervisor

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/ebb-scheduler/ebb/services/agent/internal/workerdir"
)

// defaultWorkingDir returns where a job that names no directory runs. What it writes there is never deleted.
// The supervisor decides this, not the agent, because a home on a network file system may be slow to answer.
func defaultWorkingDir(order workerdir.Order) (string, error) {
	if hasUsableHome(order) {
		return order.Home, nil
	}
	return order.ResultsDir, workerdir.MakePrivateDir(order.ResultsDir, order.User)
}

func hasUsableHome(order workerdir.Order) bool {
	info, err := os.Stat(order.Home)
	if err != nil || !info.IsDir() || order.Home == "/" || !order.Sandbox.AllowsNewFilesIn(order.Home) {
		return false
	}
	denied := unix.Access(order.Home, unix.W_OK|unix.X_OK)
	if order.User == nil {
		return denied == nil
	}
	// This process is root, whose own access says little about the user's.
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == order.User.UID && info.Mode()&0o700 == 0o700 && !errors.Is(denied, unix.EROFS)
}

// hasResults reports whether the worker has left anything in its results directory.
func hasResults(order workerdir.Order) bool {
	dir, err := os.Open(order.ResultsDir)
	if err != nil {
		return false
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(1) // it fails if there is none
	return len(names) > 0
}
