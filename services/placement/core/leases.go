package core

import (
	"fmt"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// maxShortened is how many nodes one event names.
const maxShortened = 1000

// ExtendLeases lets the nodes' jobs run on while the control plane is away for maintenance.
func (c *Core) ExtendLeases(now time.Time) {
	c.reach(now)
	rules := c.state.Config.Nodes
	if rules.MaintenanceLease > rules.Lease && slices.ContainsFunc(c.state.Nodes(), (*cluster.Node).Extendable) {
		c.emit(event.LeasesExtended{Duration: rules.MaintenanceLease})
	}
}

// noteLease takes in the serial of the lease that a node holds. Only that proves that its maintenance
// lease has been replaced: the answer to its last report may have been lost.
func (c *Core) noteLease(n *cluster.Node, serial uint64) {
	if n.Extension.Serial != 0 && serial >= n.Extension.Serial && !slices.Contains(c.liveness.shortened, n.Node) {
		c.liveness.shortened = append(c.liveness.shortened, n.Node)
	}
}

func (c *Core) shortenLeases() {
	for nodes := range slices.Chunk(c.liveness.shortened, maxShortened) {
		c.emit(event.LeasesShortened{Nodes: nodes})
	}
	c.liveness.shortened = nil
}

// leaseEnd returns when the longest lease that a silent node may hold has run out.
func (c *Core) leaseEnd(n *cluster.Node, quietSince time.Time) time.Time {
	lease := c.state.Config.Nodes.Lease
	if len(n.Attempts) > 0 {
		lease = max(lease, n.Extension.Duration)
	}
	return unit.Later(quietSince.Add(lease), c.state.OldLeasesEnd.Add(c.liveness.skipped))
}

func silenceReason(n *cluster.Node) string {
	const reason = "it has missed its heartbeats"
	if n.Extension.Serial == 0 || len(n.Attempts) == 0 {
		return reason
	}
	return fmt.Sprintf("%s, but its jobs may run on for %s under a maintenance lease; if it is dead, run ebb node lost %s",
		reason, unit.FormatDuration(n.Extension.Duration), n.Node)
}
