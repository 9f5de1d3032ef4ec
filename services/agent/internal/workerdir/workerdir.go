// Package workerdir manages the directory of small files through which an agent and a worker's supervisor communicate.
// They share nothing else, so either process can continue if the other dies. Neither relies on a process id.
//
// The agent writes the order, which says what to run, and the control file. The supervisor writes the output and the
// status, and holds the lock for as long as it runs.
package workerdir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/ebb-scheduler/ebb/services/agent/internal/account"
	"github.com/ebb-scheduler/ebb/services/agent/internal/cgroup"
	"github.com/ebb-scheduler/ebb/services/agent/internal/container"
	"github.com/ebb-scheduler/ebb/services/agent/internal/record"
	"github.com/ebb-scheduler/ebb/services/agent/internal/sandbox"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Root is an agent's data directory, as an absolute path.
type Root string

// A Lease is the last lease that the node was given. Each worker has its own copy in its Control.
type Lease struct {
	// These are by the wall clock. Only supervisors of the first release go by Until.
	Renewed, Until time.Time

	Serial  uint64
	Receipt []byte
}

// Lease is absent until the node has joined a cluster.
func (r Root) Lease() record.File[Lease] {
	return record.File[Lease](filepath.Join(string(r), "lease.json"))
}

func (r Root) workers() string { return filepath.Join(string(r), "workers") }

// Dir returns a worker's directory, which may not exist.
func (r Root) Dir(id work.WorkerID) Dir {
	return Dir(filepath.Join(r.workers(), fmt.Sprintf("%s.%d", id.Attempt, id.Rank)))
}

// Create makes a worker's directory.
func (r Root) Create(id work.WorkerID) (Dir, error) {
	dir := r.Dir(id)
	return dir, os.MkdirAll(string(dir), 0o700)
}

// List returns the workers that have a directory.
func (r Root) List() (map[work.WorkerID]Dir, error) {
	entries, err := os.ReadDir(r.workers())
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	dirs := map[work.WorkerID]Dir{}
	for _, entry := range entries {
		var job uint64
		var id work.WorkerID
		if _, err := fmt.Sscanf(entry.Name(), "%d.%d.%d", &job, &id.Attempt.Number, &id.Rank); err == nil {
			id.Attempt.Job = work.JobID(job)
			dirs[id] = Dir(filepath.Join(r.workers(), entry.Name()))
		}
	}
	return dirs, nil
}

// A Dir is one worker's directory.
type Dir string

// Version is that of the files that this release writes.
const Version = 2

// An Order is what the supervisor is to run, and how it is confined.
type Order struct {
	Version    int // of the files in the directory; the first release wrote none
	Command    []string
	Env        map[string]string // the command's whole environment; the supervisor's has none of it
	WorkingDir string            // if the job names none, the supervisor fills in Home or ResultsDir
	Home       string            // empty if the worker is not to run there
	ResultsDir string            // unlike the scratch directory, it is kept unless it is empty
	OutputFile string            // which also gets the output; empty for none
	ErrorFile  string            // which gets standard error in place of OutputFile; empty for none
	Truncate   bool              // whether those two files are emptied first
	User       *account.Account  // nil for the agent's own
	Sandbox    sandbox.Sandbox
	Cgroup     cgroup.Group // which the supervisor makes and removes
	Limits     cgroup.Limits
	OwnsCPUs   bool                 // whether no other worker may run on Limits.CPUs
	Container  *container.Container // nil to run on the node itself
	Terminal   work.TerminalSize    // zero for a batch job
	ScreenFile string               // where a workspace keeps the last of its terminal's output; empty for other jobs
	HasGPUs    bool
	Signal     work.Signal
	Warning    work.Warning
	Notice     time.Duration
	NoticeFile NoticeFile
	// FailureFile makes the worker fail, if it exists when the command ends.
	FailureFile string
	Leased      bool // whether it is frozen when the lease runs out
	Hooks       Hooks
}

func (d Dir) file(name string) string { return filepath.Join(string(d), name) }

// Order is written before the supervisor starts.
//
// If both copies of the order are damaged, the worker keeps running, but ebb exec fails and the worker's checkpoints
// are not reported.
func (d Dir) Order() record.File[Order] { return record.File[Order](d.file("order.json")) }

// MarkerVariable holds the directory's path in the worker's environment.
//
// Without cgroups, the guard finds a worker's processes by this variable. A process escapes if it has both left the
// worker's process group and cleared its environment.
const MarkerVariable = "EBB_WORKER_DIR"

// Marker is the variable by which the worker's processes are found if its supervisor is gone.
func (d Dir) Marker() string { return MarkerVariable + "=" + string(d) }
