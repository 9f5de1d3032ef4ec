package client

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

const (
	// tryFor is how long one gateway has to answer, before the next is asked.
	tryFor = 10 * time.Second
	// A call that fails is repeated after a pause that doubles between these.
	firstPause, longestPause = 50 * time.Millisecond, time.Second
	// window is fixed, which spares both ends the pings that would size it.
	window = 16 << 20
)

// A Client spreads calls over the gateways of a target. It is safe for concurrent use.
type Client struct {
	Target Target

	conns []*grpc.ClientConn
	turn  atomic.Uint64
}

// New prepares a connection to each gateway.
func New(t Target) (*Client, error) {
	if len(t.Servers) == 0 {
		return nil, errors.New("no gateway was named; give --server or set EBB_SERVER")
	}
	c := &Client{Target: t}
	for _, server := range t.Servers {
		conn, err := t.Dial(server, grpc.WithStaticConnWindowSize(window), grpc.WithStaticStreamWindowSize(window))
		if err != nil {
			c.Close()
			return nil, err
		}
		c.conns = append(c.conns, conn)
	}
	return c, nil
}

// Close ends the calls that are under way.
func (c *Client) Close() {
	for _, conn := range c.conns {
		conn.Close()
	}
}

// API returns the gateway whose turn it is.
func (c *Client) API() ebbv1.EbbServiceClient { return c.gateway(c.turn.Add(1)) }

func (c *Client) gateway(turn uint64) ebbv1.EbbServiceClient {
	return ebbv1.NewEbbServiceClient(c.conns[turn%uint64(len(c.conns))])
}

// A Method is a unary method of the API, such as ebbv1.EbbServiceClient.SubmitJob.
type Method[Request, Response any] func(ebbv1.EbbServiceClient, context.Context, *Request, ...grpc.CallOption) (*Response, error)

// Call repeats a request, at one gateway after another, until it is answered or refused, or the context ends.
func Call[Request, Response any](
	ctx context.Context, c *Client, method Method[Request, Response], request *Request,
) (*Response, error) {
	for turn, pause := c.turn.Add(1), firstPause; ; turn, pause = turn+1, min(2*pause, longestPause) {
		try, cancel := context.WithTimeout(ctx, tryFor)
		response, err := method(c.gateway(turn), try, request)
		cancel()
		if !Transient(err) {
			return response, err
		}
		select {
		case <-time.After(max(pause, retryDelay(err))):
		case <-ctx.Done():
			return nil, err
		}
	}
}

// Transient reports whether a call that failed in this way may yet succeed.
func Transient(err error) bool {
	code := status.Code(err)
	return code == codes.Unavailable || code == codes.DeadlineExceeded ||
		(code == codes.ResourceExhausted && retryDelay(err) > 0)
}

func retryDelay(err error) time.Duration {
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			return info.GetRetryDelay().AsDuration()
		}
	}
	return 0
}
