// Package nodesession is the gateway's side of its connection with each node's agent or Kubernetes bridge. It handles
// reports, leases, job output and terminals.
package nodesession

import (
	"context"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Service implements ebb.v1.AgentService.
type Service struct {
	ebbv1.UnsafeAgentServiceServer // so that a missing method does not compile

	*Leases
	Output
	Terminals
}

func checkNode(ctx context.Context, nodes *view.Nodes, name string) error {
	return authz.CheckNode(ctx, name, nodes.BridgeOf(work.NodeName(name)))
}
