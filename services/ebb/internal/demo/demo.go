// Package demo provides a made-up cluster for the real services to manage. It has weeks of history, simulated nodes
// that speak the agent protocol, and simulated users who keep submitting jobs.
package demo

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
)

// A Demo is the live part.
type Demo struct {
	// Dial connects to the gateway with a new token.
	Dial   func(ctx context.Context, subject string, role event.Role) (*grpc.ClientConn, error)
	Logger *slog.Logger
}

// operator is who drains nodes and closes invoices.
const operator = "demo-operator"

// Run goes on until the context ends. It calls ready once every node has been heard.
func (d Demo) Run(ctx context.Context, ready func()) error {
	conn, err := d.Dial(ctx, operator, event.RoleAdmin)
	if err != nil {
		return err
	}
	defer conn.Close()
	admin := ebbv1.NewEbbServiceClient(conn)

	group, ctx := errgroup.WithContext(ctx)
	var joining sync.WaitGroup
	for _, inventory := range fleet() {
		joining.Add(1)
		n := &node{Inventory: inventory, admin: admin, heard: sync.OnceFunc(joining.Done)}
		group.Go(func() error {
			defer n.heard()
			return n.run(ctx, d)
		})
	}
	group.Go(func() error {
		joining.Wait()
		if ctx.Err() != nil {
			return nil
		}
		if err := tend(ctx, admin); err != nil {
			return fmt.Errorf("set up the demo: %w", err)
		}
		ready()
		return d.submit(ctx)
	})
	return group.Wait()
}

// tend does what an operator would have done by now.
func tend(ctx context.Context, admin ebbv1.EbbServiceClient) error {
	if _, err := admin.DrainNode(ctx, &ebbv1.DrainNodeRequest{
		Name: string(drainedNode), Reason: "a firmware update",
	}); err != nil {
		return err
	}
	_, err := admin.CloseInvoices(ctx, &ebbv1.CloseInvoicesRequest{})
	return err
}
