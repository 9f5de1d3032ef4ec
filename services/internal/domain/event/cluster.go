package event

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// ConfigApplied replaces the whole config.
type ConfigApplied struct {
	Revision uint64
	Config   config.Config
	Actor    string
	Reason   string
	Changes  []string
	// RestartsSpending says that the month's spending starts again at zero, because its amounts are of other money.
	RestartsSpending bool
}

// NodeJoined makes a node ready, for the first time or with another inventory.
type NodeJoined struct{ work.Inventory }

// NodeTraitsChanged gives a node other traits, and leaves its work as it is.
type NodeTraitsChanged struct {
	Node work.NodeName
	work.Traits
}

// NodeWithdrawn stops new work from going to a node.
type NodeWithdrawn struct {
	Node          work.NodeName
	Reason        string
	LastHeartbeat time.Time
}

// NodeLost says that a node's workers count as gone.
type NodeLost struct {
	Node          work.NodeName
	LastHeartbeat time.Time
	Actor         string // empty if its lease ran out
}

// NodeResized gives a node other amounts of CPU and memory, and leaves its attempts running.
type NodeResized struct {
	Node   work.NodeName
	CPUs   unit.CPUs
	Memory unit.Bytes
}

// NodeRemoved takes a node that has no work out of the cluster.
type NodeRemoved struct {
	Node  work.NodeName
	Actor string
}

// NodeReturned makes a withdrawn or lost node ready again.
type NodeReturned struct{ Node work.NodeName }

// NodeDrainOrdered plans the emptying of a node, in place of any earlier plan.
type NodeDrainOrdered struct {
	Node     work.NodeName
	BeginsAt time.Time
	Deadline time.Time // zero for none
	Actor    string
	Reason   string
	// LetsFinish leaves attempts alone until the deadline, protected or not.
	LetsFinish bool
}

// NodeDrainBegan stops new work from going to a node, and lets attempts stay only while protected.
type NodeDrainBegan struct{ Node work.NodeName }

// NodeResumed ends a node's drain, or calls it off.
type NodeResumed struct {
	Node  work.NodeName
	Actor string
}

// HookFailed says that a node's prolog or epilog failed for an attempt, which may have ended since.
type HookFailed struct {
	Node    work.NodeName
	Attempt work.AttemptID
	Reason  string
}

// DemandSampled is a pool's owner demand now, and its peak since the previous sample.
type DemandSampled struct {
	Pool            work.Pool
	Capacity        unit.GPUs
	Level, Peak     unit.GPUs
	Organizations   []OrganizationDemand
	LongestSpotWait time.Duration
}

// OrganizationDemand is one organization's part of a sample.
type OrganizationDemand struct {
	Organization work.BudgetID
	Level, Peak  unit.GPUs
}

func (ConfigApplied) event()     {}
func (NodeJoined) event()        {}
func (NodeTraitsChanged) event() {}
func (NodeWithdrawn) event()     {}
func (NodeLost) event()          {}
func (NodeResized) event()       {}
func (NodeRemoved) event()       {}
func (NodeReturned) event()      {}
func (NodeDrainOrdered) event()  {}
func (NodeDrainBegan) event()    {}
func (NodeResumed) event()       {}
func (HookFailed) event()        {}
func (DemandSampled) event()     {}
