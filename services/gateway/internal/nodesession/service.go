// Package nodesession is the gateway's side of its conversation with each node's agent: reports and leases, jobs'
// output, and terminals.
package nodesession

import (
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// Service implements ebb.v1.AgentService.
type Service struct {
	ebbv1.UnsafeAgentServiceServer // so that a missing method does not compile

	*Leases
	Output
	Terminals
}
