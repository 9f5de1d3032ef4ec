// Package core decides what to do with the pods of one attempt on Kubernetes, and what to report about the attempt's
// workers. Its inputs are Ebb's order for the attempt and the current state of the pods. It keeps no state that a new
// leader would need.
//
// A worker is reported as gone only when none of its pods can still hold a GPU.
package core

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A PodID is a pod's UID. A name would not do, since another pod can come to have it.
type PodID string

// A Pod is what the core needs to know of one.
type Pod struct {
	ID PodID
	// Worker is the worker that the pod has been made for or pinned for. It is zero if there is none.
	Worker work.WorkerID
	// Gated is whether the pod waits for Ebb to choose its node.
	Gated bool

	// StartedAt is when its first container started, and FinishedAt when its last ended. Either may be zero.
	StartedAt, FinishedAt time.Time
	// Ended is whether the kubelet has said that all its containers are gone for good.
	Ended    bool
	ExitCode work.ExitCode
	Detail   string

	// Deleting is whether it was told to stop before it had ended, and Grace how long it was given.
	Deleting bool
	Grace    time.Duration
	// Vanished is whether its object no longer exists.
	Vanished bool

	// Disruption is why Kubernetes took it away, Rejection why the kubelet refused it, and Obstacle why it
	// cannot start at present. Each is empty unless that is so.
	Disruption, Rejection, Obstacle string
	// Unschedulable is whether the obstacle is its node, and not the pod itself.
	Unschedulable bool
}

// Over reports whether the pod holds nothing on its node any more.
func (p *Pod) Over() bool { return p.Ended || p.Vanished }

// Succeeded reports whether the pod finished its work by itself.
func (p *Pod) Succeeded() bool { return p.Ended && p.ExitCode == 0 && !p.Deleting }

// An Order is what Ebb wants of an attempt.
type Order struct {
	Attempt work.AttemptID
	// Nodes has the node of each worker, by rank.
	Nodes []work.NodeName
	// Started is whether the log says that all its workers have started.
	Started bool
	// Grace is how long its pods may take to stop.
	Grace time.Duration
	// NoticeAt is when it was told to stop, or zero.
	NoticeAt time.Time
	// LastReport is when Ebb last heard from a bridge, or zero if that was not long ago.
	LastReport time.Time
}

// Stopping reports whether the attempt has been told to stop.
func (o *Order) Stopping() bool { return !o.NoticeAt.IsZero() }

// A Node is the state of one worker's node.
type Node struct {
	// Lost is why nothing can be running on it any more. It is empty unless there is evidence of that.
	Lost string
	// SilentSince is when its kubelet stopped answering, or zero.
	SilentSince time.Time
}

// A Situation is all that is known of an attempt at one moment.
type Situation struct {
	Now time.Time
	Order
	// NodeStates goes by rank.
	NodeStates []Node
	// Pods may include those of other attempts. A pod that has vanished is listed at least once.
	Pods []*Pod
}

// A Plan is what to do about a situation.
type Plan struct {
	Reports []work.WorkerReport
	// Create lists the ranks whose pods are to be made, and Withdraw those whose pods may have been made, have yet
	// to be seen, and are to be deleted.
	Create, Withdraw []int
	Pin              []Pin
	// Delete lists the pods to stop, within the order's grace.
	Delete []PodID
	// WakeAt is when time alone next changes something, or zero.
	WakeAt time.Time
}

// A Pin gives a gated pod the place of one worker.
type Pin struct {
	Pod  PodID
	Rank int
}
