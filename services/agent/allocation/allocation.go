// Package allocation defines the information that an agent gives to the processes of a Slurm job: which nodes the job
// has, and how the processes can reach each other and the gateway.
package allocation

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"syscall"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// These variables are in the environment of a Slurm job.
const (
	// FileVariable holds the path of the allocation's file.
	FileVariable = "EBB_ALLOCATION"
	// KeyVariable holds the first part of the job's token, and the file holds the rest. So neither a job that prints
	// its variables, nor a job of the same Unix user that reads the file, gives the token away.
	KeyVariable = "EBB_JOB_KEY"
)

// NodeCommand is the argument with which the ebb program acts as a node of a Slurm job.
const NodeCommand = "slurm-node"

// WarningSignal tells that process to send the job's own warning, which --signal asks for.
const WarningSignal = syscall.SIGUSR1

// Commands lists those of Slurm that a Slurm job has on its PATH.
func Commands() []string {
	return []string{"sacct", "salloc", "sbatch", "sbcast", "scancel", "scontrol", "sinfo", "squeue", "srun"}
}

// An Allocation is one attempt of a Slurm job, as one of its nodes sees it.
type Allocation struct {
	Attempt    work.AttemptID
	Array      work.ArrayPlace
	Name, User string
	Slurm      work.Slurm
	Nodes      []Node    // by rank
	Rank       int       // of this node
	Port       work.Port // on the first node, at which the others join
	Notice     time.Duration
	Gateway    Gateway
	// Token speaks for the job's user while the attempt lasts. The job's nodes also know each other by it.
	Token string
}

// A Node is the job's part of one node.
type Node struct {
	Name    work.NodeName
	Address work.Address
	CPUs    unit.CPUs
	GPUs    int
}

// A Gateway says how the node's own agent reaches the cluster.
type Gateway struct {
	Server      string
	Authorities []byte // in PEM; empty for the system's
	ServerName  string // that its certificate must have; empty for the server's host
	Insecure    bool
}

// TasksOn returns how many of the job's tasks belong on a node.
func (a *Allocation) TasksOn(rank int) int { return a.Slurm.TasksOn(rank, len(a.Nodes)) }

// CPUsOn returns how many CPUs steps can divide among them on a node. A job that has only a share of the node's
// CPUs still has room for all its tasks.
func (a *Allocation) CPUsOn(rank int) int {
	return max(1, int(a.Nodes[rank].CPUs/unit.CPU), a.TasksOn(rank)*max(1, a.Slurm.CPUsPerTask))
}

// OutputValues returns what the names of the batch script's files are made of.
func (a *Allocation) OutputValues() work.OutputValues {
	const noIndex = math.MaxUint32 - 1 // as in Slurm
	values := work.OutputValues{
		WorkerID: work.WorkerID{Attempt: a.Attempt}, Array: a.Array.ID, Index: a.Array.Index,
		Name: a.Name, User: a.User, Node: a.Nodes[0].Name,
	}
	if a.Array.ID == 0 {
		values.Array, values.Index = a.Attempt.Job, noIndex
	}
	return values
}

// keyLength is about half of a token.
const keyLength = 30

// Encode returns the content of the allocation's file, and the value of KeyVariable.
func (a *Allocation) Encode() (file []byte, key string, err error) {
	stored, cut := *a, min(len(a.Token), keyLength)
	key, stored.Token = a.Token[:cut], a.Token[cut:]
	file, err = json.Marshal(stored)
	return file, key, err
}

// Current returns the allocation of the Slurm job that this process is in, or nil.
func Current() (*Allocation, error) {
	path := os.Getenv(FileVariable)
	if path == "" {
		return nil, nil
	}
	a := &Allocation{}
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, a)
	}
	if err != nil {
		return nil, fmt.Errorf("read the job's allocation: %w", err)
	}
	a.Token = os.Getenv(KeyVariable) + a.Token
	return a, nil
}
