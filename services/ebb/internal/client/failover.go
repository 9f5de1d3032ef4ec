package client

import (
	"context"
	"math/rand/v2"
	"net"
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
	"google.golang.org/grpc/status"
)

const failoverScheme = "gateways"

// A failover keeps the order in which gateways are tried. gRPC leaves one only when its connection breaks,
// so it would stay for good with a gateway that is up but cut off from NATS.
type failover struct {
	credentials.TransportCredentials
	list *manual.Resolver

	mu       sync.Mutex
	gateways []resolver.Address
	current  string // empty from a move until the next connection
	moves    int
}

// newFailover shuffles the gateways, which spreads the clients over them.
func newFailover(gateways []resolver.Address, security credentials.TransportCredentials) *failover {
	rand.Shuffle(len(gateways), func(i, j int) { gateways[i], gateways[j] = gateways[j], gateways[i] })
	r := &failover{
		TransportCredentials: security, list: manual.NewBuilderWithScheme(failoverScheme), gateways: gateways,
	}
	r.list.InitialState(resolver.State{Addresses: gateways})
	return r
}

func (r *failover) options() []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithResolvers(r.list), grpc.WithTransportCredentials(r),
		grpc.WithChainUnaryInterceptor(r.watchCall), grpc.WithChainStreamInterceptor(r.watchStream),
	}
}

// ClientHandshake notes which gateway gRPC has reached.
func (r *failover) ClientHandshake(
	ctx context.Context, authority string, raw net.Conn,
) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := r.TransportCredentials.ClientHandshake(ctx, authority, raw)
	if err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.current = authority
	}
	return conn, info, err
}

func (r *failover) watchCall(
	ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, call grpc.UnaryInvoker,
	options ...grpc.CallOption,
) error {
	return call(ctx, method, request, reply, conn, append(options, r.watch())...)
}

func (r *failover) watchStream(
	ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer,
	options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	return open(ctx, desc, conn, method, append(options, r.watch())...)
}

// watch moves on if a call finds its gateway unavailable, unless another has since it began.
func (r *failover) watch() grpc.CallOption {
	r.mu.Lock()
	defer r.mu.Unlock()
	moves := r.moves
	return grpc.OnFinish(func(err error) {
		if status.Code(err) != codes.Unavailable {
			return
		}
		// To be off the list for a moment ends the connection, once the calls on it have ended.
		if order := r.demote(moves); order != nil {
			r.list.UpdateState(resolver.State{Addresses: order[:len(order)-1]})
			r.list.UpdateState(resolver.State{Addresses: order})
		}
	})
}

// demote puts the current gateway last and returns the new order, or nil if there is nothing to do.
func (r *failover) demote(moves int) []resolver.Address {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := slices.IndexFunc(r.gateways, func(a resolver.Address) bool { return a.ServerName == r.current })
	if i < 0 || moves != r.moves {
		return nil
	}
	r.gateways, r.current, r.moves = slices.Concat(r.gateways[i+1:], r.gateways[:i+1]), "", moves+1
	return r.gateways
}
