// Package work defines the basic types that describe jobs.
//
// A job asks for some workers, each with GPUs, CPUs and memory. Each worker gets a slot on one node, and a job's
// workers start together or not at all. Each placement of a job is an attempt. A pool is all the nodes that have the
// same GPU model, or all the nodes that have no GPUs.
package work

import (
	"fmt"
	"strconv"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// A JobID numbers jobs in the order of their submission, from 1.
type JobID uint64

func (id JobID) String() string { return strconv.FormatUint(uint64(id), 10) }

// An AttemptID names one attempt. A job's attempts count from 1.
type AttemptID struct {
	Job    JobID
	Number int
}

func (id AttemptID) String() string { return fmt.Sprintf("%d.%d", id.Job, id.Number) }

// A BudgetID names a budget for ever: it is never given to another.
type BudgetID uint32

// A NodeName names a node.
type NodeName string

// A Pool is named for its GPU model.
type Pool string

// NoGPU is the pool of the nodes without GPUs.
const NoGPU Pool = ""

func (p Pool) String() string {
	if p == NoGPU {
		return "no-GPU"
	}
	return string(p)
}

// NodeShare as a worker's CPUs or memory asks for its GPUs' share of whichever node it gets.
const NodeShare = -1

// Resources are what a worker takes, or a node has.
type Resources struct {
	GPUs   unit.GPUs
	CPUs   unit.CPUs
	Memory unit.Bytes
	// NVLink is whether a worker asks for its GPUs to be in one island. No node or slot has it.
	NVLink bool
}

// Linked reports whether the worker needs an island: it asks for one, and has GPUs to join.
func (r Resources) Linked() bool { return r.NVLink && r.GPUs > unit.GPU }

// On returns what a worker that asks for r takes of a node with that capacity.
// The share of a worker without GPUs is one core, and that core's share of the memory.
func (r Resources) On(node Resources) Resources {
	if r.CPUs == NodeShare {
		r.CPUs = min(unit.CPU, node.CPUs)
		if r.GPUs > 0 {
			r.CPUs = share(node.CPUs, r.GPUs, node.GPUs)
		}
	}
	if r.Memory == NodeShare {
		r.Memory = share(node.Memory, r.CPUs, node.CPUs)
		if r.GPUs > 0 {
			r.Memory = share(node.Memory, r.GPUs, node.GPUs)
		}
	}
	return r
}

// share rounds down, so that shares never add up to more than the total.
func share[T, P ~int64](total T, part, whole P) T {
	if part >= whole {
		return total
	}
	return total/T(whole)*T(part) + total%T(whole)*T(part)/T(whole)
}

// A Shape is everything about a job that decides whether and where it can start.
// If one job of a shape does not fit, no other does.
type Shape struct {
	Budget  BudgetID
	Class   Class
	Workers int // of an elastic gang, the least
	// MaxWorkers is the most of an elastic gang, and 0 for any other job.
	MaxWorkers int
	Worker     Resources
	Smaller    SmallerWorkers
	// Protection is a spot job's guarantee, or a budgeted job's minimum runtime.
	Protection time.Duration
	Constraints
}

// SmallerWorkers are the last workers of a job whose size does not divide evenly among its nodes.
// Only a job that is spread, and not elastic, has any.
type SmallerWorkers struct {
	Workers int
	Worker  Resources
}

// GPUs returns the total of all workers.
func (s Shape) GPUs() unit.GPUs { return s.GPUsWith(s.Workers) }

// GPUsWith returns the total of an attempt that has so many workers.
func (s Shape) GPUsWith(workers int) unit.GPUs {
	smaller := s.Smaller.Workers
	return s.Worker.GPUs*unit.GPUs(workers-smaller) + s.Smaller.Worker.GPUs*unit.GPUs(smaller)
}

// WorkerOn returns what the worker with a rank takes of a node with that capacity. Room is found as if all
// workers were full-sized, so a smaller one never takes more of anything, whatever its share comes to.
func (s Shape) WorkerOn(node Resources, rank int) Resources {
	full := s.Worker.On(node)
	if s.Smaller.Workers == 0 || rank < s.Workers-s.Smaller.Workers {
		return full
	}
	less := s.Smaller.Worker.On(node)
	return Resources{GPUs: less.GPUs, CPUs: min(less.CPUs, full.CPUs), Memory: min(less.Memory, full.Memory)}
}

// Elastic reports whether the job's attempts may differ in size.
func (s Shape) Elastic() bool { return s.MaxWorkers > 0 }

// Guarantee returns the time for which the job is promised its GPUs or its money back.
func (s Shape) Guarantee() time.Duration {
	if s.Class != Spot {
		return 0
	}
	return s.Protection
}

// A Spec is the contract that a job got, with every default filled in.
type Spec struct {
	Shape
	Name        string
	User        string
	Priority    int           // among its user's own jobs
	TimeLimit   time.Duration // of each attempt; 0 for none
	Estimate    time.Duration // its user's guess at how long it runs in all; 0 for none
	Notice      time.Duration // between Signal and SIGKILL
	Signal      Signal
	Requeue     bool
	Retry       Retry
	BeginAt     time.Time // before which it stays out of the queue; zero for none
	Singleton   bool      // it waits until every earlier job of its user and name has ended
	Command     []string
	WorkingDir  string
	Output      OutputPattern
	Environment Environment
	Image       Image        // empty to run on the node itself
	Terminal    TerminalSize // as it starts; zero for a batch job
	Trace       Trace
	Slurm       *Slurm     // nil unless it was written for Slurm; it is never changed
	Workload    *Workload  // nil if it has a command; it is never changed
	Workspace   *Workspace // nil for any other job; it is never changed
}

// Retry says how a job whose command fails is run again.
type Retry struct {
	Times   int
	Backoff time.Duration // before the first; it doubles with each
}

// An Environment is a job's own variables, without their values, which may be secrets.
type Environment struct {
	Names []string
	Key   EnvironmentKey // empty if it has none, and no script, which is kept with them
}

// An EnvironmentKey is what the gateways keep the values under.
type EnvironmentKey string

// A Signal is the name of a Unix signal, without "SIG".
type Signal string

// Signals lists those that a job may ask for as its notice. The first is the default.
func Signals() []Signal { return []Signal{"TERM", "INT", "HUP", "QUIT", "USR1", "USR2", "KILL"} }

// A Slot is one worker's part of one node.
type Slot struct {
	Node    NodeName
	Devices []int
	Resources
}

// SlotFor returns a slot on a node for a worker that takes so much. It has no devices yet.
func SlotFor(node NodeName, worker Resources) Slot {
	worker.NVLink = false
	return Slot{Node: node, Resources: worker}
}

// NodesOf returns the nodes of some slots, each once. A node's slots are always adjacent.
func NodesOf(slots []Slot) (nodes []NodeName) {
	for i, slot := range slots {
		if i == 0 || slot.Node != slots[i-1].Node {
			nodes = append(nodes, slot.Node)
		}
	}
	return nodes
}

// GPUsIn returns what some slots hold together.
func GPUsIn(slots []Slot) (gpus unit.GPUs) {
	for i := range slots {
		gpus += slots[i].GPUs
	}
	return gpus
}

// A KeptNode is room for some of a job's workers on one node.
type KeptNode struct {
	Node    NodeName
	Workers int
}

// An Inventory is what a node has to offer.
type Inventory struct {
	Node    NodeName
	AgentID string
	Pool    Pool
	Devices []string // UUIDs, in the order that slots index
	CPUs    unit.CPUs
	Memory  unit.Bytes
	Traits
}

// Capacity returns the node's size.
func (i Inventory) Capacity() Resources {
	return Resources{GPUs: unit.GPUs(len(i.Devices)) * unit.GPU, CPUs: i.CPUs, Memory: i.Memory}
}
