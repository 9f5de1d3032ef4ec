package up

import (
	"cmp"
	"context"
	"net"
	"os"
	"path/filepath"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/agent"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/client"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
)

// fakeGPUsIfNone lets anyone try Ebb on a laptop.
const fakeGPUsIfNone = 8

func (c *cluster) openNode(listener net.Listener) (*agent.Agent, error) {
	if os.Geteuid() == 0 {
		c.Logger.Warn(
			"every user's jobs run as root on this machine; to share a cluster, give --no-node and start an ebb agent on each node")
	}
	o := *c.Node
	o.Dir, o.FakeGPUsIfNone, o.Logger = filepath.Join(c.DataDir, "agent"), fakeGPUsIfNone, c.Logger
	o.HiddenPaths = slices.Concat(o.HiddenPaths, []string{c.DataDir}, client.PrivateDirs())
	// A default share of a laptop is too little for ordinary commands, and its owner needs no guard.
	o.Confinement.Limits = cmp.Or(o.Confinement.Limits, agent.SoftLimits)
	o.Traits.Address = cmp.Or(o.Traits.Address, outwardAddress(listener))
	return agent.Open(o)
}

// serveNode keeps the cluster up when its own node's token is revoked, or the node is removed.
func (c *cluster) serveNode(ctx context.Context, node *agent.Agent, local client.Local, heard func()) error {
	token, err := c.token(ctx, filepath.Join(c.DataDir, "node.token"), string(node.Inventory.Node), event.RoleNode)
	if err != nil {
		return err
	}
	conn, err := local.Dial(token)
	if err != nil {
		return err
	}
	defer conn.Close()
	route, err := local.Route()
	if err != nil {
		return err
	}
	node.TellJobs(route)
	err = node.Run(ctx, ebbv1.NewAgentServiceClient(conn), heard)
	if code := status.Code(err); code != codes.Unauthenticated && code != codes.PermissionDenied {
		return err
	}
	c.Logger.Warn("this machine's node gets no more orders until ebb up is restarted", "error", codec.ErrorText(err))
	return nil
}
