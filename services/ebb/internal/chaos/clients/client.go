// Package clients simulates the users of a cluster. Each user checks the responses that it gets against the event log.
package clients

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/chaos/site"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/chaos/truth"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/chaos/virtual"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/clock"
)

const callTimeout = 20 * time.Second

// A client sends each call to any one of the gateways. It implements grpc.ClientConnInterface.
type client struct {
	grpc.ClientConnInterface // of which it needs no streams
	api                      ebbv1.EbbServiceClient

	site    *site.Site
	process *virtual.Process
	dice    virtual.Dice
	calls   uint64
}

func newClient(s *site.Site, name string) *client {
	p := s.World.NewHost(name, 0).Process
	c := &client{site: s, process: p, dice: s.World.Dice(p.Key)}
	c.api = ebbv1.NewEbbServiceClient(c)
	return c
}

func (c *client) Invoke(ctx context.Context, method string, request, reply any, _ ...grpc.CallOption) error {
	server := c.site.Gateway(c.dice)
	if server.API == nil {
		return status.Error(codes.Unavailable, "connection refused")
	}
	c.calls++
	key, p, api := c.process.Key.Plus(c.calls), server.Process, server.API
	sent := proto.Clone(request.(proto.Message))
	response, err := virtual.Call(ctx, c.process, virtual.Request[proto.Message]{
		To: server.Host, Key: key, Timeout: callTimeout,
		Serve: func(answer func(proto.Message, error)) {
			p.Go(func() {
				ctx, cancel := p.WithTimeout(site.Authorized(p.Context, c.process.Name), callTimeout)
				defer cancel()
				response, err := api.Call(ctx, method, sent)
				p.In(0, key, func() { answer(response, err) })
			})
		},
	})
	if _, fromGateway := status.FromError(err); !fromGateway {
		return status.FromContextError(err).Err()
	}
	if err == nil {
		proto.Merge(reply.(proto.Message), response)
	}
	return err
}

// rest waits for a while, and reports whether the client is still running.
func (c *client) rest(least, most time.Duration) bool {
	clock.Sleep(c.process.Context, c.process, c.dice.Between(least, most))
	return c.process.Alive()
}

// inDoubt reports whether a call that failed may have taken effect, or may succeed if it is repeated.
func inDoubt(err error) bool {
	switch status.Code(err) {
	case codes.Unavailable, codes.DeadlineExceeded, codes.Canceled, codes.ResourceExhausted, codes.Unknown:
		return true
	}
	return false
}

// insist repeats a call that is safe to repeat, until it has a clear answer.
func insist[Request, Response any](
	c *client, call func(context.Context, Request, ...grpc.CallOption) (Response, error), request Request,
) (response Response, tries int, err error) {
	for tries = 1; ; tries++ {
		response, err = call(c.process.Context, request)
		if !inDoubt(err) || !c.rest(200*time.Millisecond, 4*time.Second) {
			return response, tries, err
		}
		if status.Code(err) == codes.ResourceExhausted && strings.Contains(err.Error(), "takes no new jobs") {
			c.site.Judge.Reach(truth.RefusedForSpace)
		}
	}
}

// expect fails a read that has an answer, if that is not what an acknowledged write implies.
func (c *client) expect(job work.JobID, err error, holds bool, format string, args ...any) {
	if !inDoubt(err) && (err != nil || !holds) {
		c.site.Judge.Fail(truth.ReadsFresh, job, "%s (error: %v)", fmt.Sprintf(format, args...), err)
	}
}

// Crowd is all the clients of a site.
type Crowd struct {
	Operator *Operator
	Hosts    []*virtual.Host

	users     []*user
	organizer *organizer
}

// Start has an operator set the site up. Users then come, and work until a time.
func Start(s *site.Site, until time.Duration) *Crowd {
	c := &Crowd{Operator: &Operator{client: newClient(s, "admin"), settings: s.Settings, until: until}}
	c.Hosts = append(c.Hosts, c.Operator.process.Host)
	for i, name := range []string{"ada", "bob", "cy"} {
		u := &user{client: newClient(s, name), budget: site.Organizations[i], until: until}
		c.users, c.Hosts = append(c.users, u), append(c.Hosts, u.process.Host)
	}
	c.organizer = &organizer{client: newClient(s, "organizer"), until: until}
	c.organizer.done = c.organizer.dice.Chance(0.5) // half of the clusters have no reservations
	p := c.Operator.process
	p.Go(func() {
		if err := c.Operator.setUp(c.Hosts, c.organizer); err != nil {
			s.Judge.Fail(truth.ServicesRun, 0, "the cluster could not be set up: %v", err)
			return
		}
		p.In(0, p.Key, func() {
			for _, n := range s.Nodes {
				n.StartAgent()
			}
			for _, u := range c.users {
				u.process.In(0, u.process.Key, func() { u.process.Go(u.work) })
			}
			if o := c.organizer; !o.done {
				o.process.In(0, o.process.Key, func() { o.process.Go(o.work) })
			}
		})
		c.Operator.work()
	})
	return c
}

// Done reports whether every user has had the answer to their last request.
func (c *Crowd) Done() bool {
	return c.organizer.done && !slices.ContainsFunc(c.users, func(u *user) bool { return !u.done })
}

// Close ends every client.
func (c *Crowd) Close() {
	c.organizer.process.Kill()
	for _, h := range c.Hosts {
		h.Process.Kill()
	}
}
