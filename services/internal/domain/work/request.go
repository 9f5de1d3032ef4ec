package work

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// A Request is a job as its user asked for it. What is nil or zero was left to the defaults.
type Request struct {
	ID     string // the same ID from the same user is the same request
	User   string
	Budget string // a path
	Class  Class
	Constraints
	// Accepted says that the constraints are those of a job that exists, and must keep their meaning.
	Accepted bool

	Priority int

	TotalGPUs  *unit.GPUs
	WorkerGPUs *unit.GPUs
	Workers    *int
	MinWorkers *int
	CPUs       *unit.CPUs
	Memory     *unit.Bytes
	NVLink     bool
	Smaller    SmallerWorkers // of a job that has been sized before; no user can ask for them

	TimeLimit  time.Duration
	Estimate   time.Duration
	MinRuntime *time.Duration
	Guarantee  *time.Duration
	Notice     *time.Duration
	Signal     Signal
	NoRequeue  bool
	Retry      Retry

	Array        Array
	Dependencies []Dependency
	Paused       bool
	Singleton    bool
	// At most one of these two is given.
	BeginAt    time.Time
	BeginAfter time.Duration

	Name        string
	Command     []string
	WorkingDir  string
	Output      OutputPattern
	Environment Environment
	Image       string
	Terminal    TerminalSize
	Trace       Trace
	Slurm       *Slurm
	SlurmSize   SlurmSize
	Workload    *Workload
	Workspace   bool
	Notify      *Notify
}

// RequestMemory is how long a request's ID is remembered.
const RequestMemory = 24 * time.Hour
