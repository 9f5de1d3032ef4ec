// Package fleet simulates nodes that speak the agent protocol. The nodes run no processes. They keep their own record
// of when each worker ran, independent of what the cluster believes.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/ebb-scheduler/ebb/loadtest/internal/client"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

const (
	// MaxNodes is the most that a cluster takes.
	MaxNodes = 100_000
	// Lifetime is that of the nodes' tokens, and so of a fleet.
	Lifetime = 24 * time.Hour
	// joinAtOnce bounds the nodes that are on their way in, and joinWithin the time that each may take.
	joinAtOnce, joinWithin = 64, time.Minute
)

// Options describe a fleet.
type Options struct {
	Nodes int
	// Route returns the URLs at which a node reaches the gateways. Left out, they are the admin's.
	Route func(node int) []string
}

// A Fleet is simulated nodes that have joined a cluster.
type Fleet struct {
	nodes  []*node
	agents *errgroup.Group
	stop   context.CancelFunc
}

// Join makes a token for each node, and returns once placement has heard them all.
// They attend until Leave is called.
func Join(ctx context.Context, admin *client.Client, o Options) (*Fleet, error) {
	if o.Nodes < 0 || o.Nodes > MaxNodes {
		return nil, fmt.Errorf("%d nodes were asked for, expected 0 to %d", o.Nodes, MaxNodes)
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	f := &Fleet{agents: &errgroup.Group{}, stop: stop}
	joining, ctx := errgroup.WithContext(ctx)
	joining.SetLimit(joinAtOnce)
	for i := range o.Nodes {
		a := &agent{node: newNode(fmt.Sprintf("loadtest-%05d", i)), target: admin.Target}
		if o.Route != nil {
			a.target.Servers = o.Route(i)
		}
		f.nodes = append(f.nodes, a.node)
		joining.Go(func() error { return f.enlist(ctx, life, admin, a, i) })
	}
	if err := joining.Wait(); err != nil {
		_, refusal := f.Leave()
		return nil, errors.Join(refusal, err)
	}
	return f, nil
}

func (f *Fleet) enlist(ctx, life context.Context, admin *client.Client, a *agent, turn int) error {
	ctx, cancel := context.WithTimeout(ctx, joinWithin)
	defer cancel()
	name := a.inventory.GetNode()
	token, err := client.Call(ctx, admin, ebbv1.EbbServiceClient.CreateToken, &ebbv1.CreateTokenRequest{
		Node: name, Lifetime: durationpb.New(Lifetime),
	})
	if err != nil {
		return fmt.Errorf("create a token for node %s: %w", name, err)
	}
	heard := make(chan struct{})
	a.target.Token, a.heard = token.GetSecret(), sync.OnceFunc(func() { close(heard) })
	f.agents.Go(func() error {
		defer cancel()
		return a.run(life, turn)
	})
	select {
	case <-heard:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("node %s did not join: %w", name, ctx.Err())
	}
}

// SetClock makes a node's wall clock wrong by an offset from now on. It is safe to call while the node runs.
func (f *Fleet) SetClock(node int, offset time.Duration) {
	f.nodes[node].clockError.Store(int64(offset))
}

// Leave switches the nodes off and returns their record, with the first refusal that any met.
func (f *Fleet) Leave() (Record, error) {
	f.stop()
	err := f.agents.Wait()
	var record Record
	for _, n := range f.nodes {
		record = append(record, n.powerOff(time.Now())...)
	}
	return record, err
}
