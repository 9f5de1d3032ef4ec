package site

import (
	"context"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/chaos/virtual"
)

// A stream connects an agent to a gateway. To the gateway it is a grpc.ServerStream.
type stream struct {
	grpc.ServerStream // whose headers the gateway does not use

	agent    *agent
	gateway  *virtual.Process
	key      virtual.Key
	up, down virtual.Pipe
	reports  chan *ebbv1.NodeReport
	unsent   atomic.Pointer[ebbv1.Assignment]
	ctx      context.Context
	cancel   context.CancelFunc
}

func openStream(a *agent, server *Server) *stream {
	p, api := server.Process, server.API
	s := &stream{
		agent: a, gateway: p, key: a.process.Key.Plus(uint64(a.node.site.World.Now())),
		reports: make(chan *ebbv1.NodeReport, 1), // an agent waits for the answer to each
	}
	s.up = virtual.Pipe{From: a.process, To: p, Key: s.key.And("up")}
	s.down = virtual.Pipe{From: p, To: a.process, Key: s.key.And("down")}
	s.ctx, s.cancel = context.WithCancel(Authorized(p.Context, a.node.Name))
	s.up.Send(func() {
		p.Go(func() {
			err := api.Attend(s)
			p.In(0, s.key, func() {
				s.flush()
				s.down.Send(func() { a.ended(err) })
			})
		})
	})
	return s
}

func (s *stream) send(report *ebbv1.NodeReport) {
	s.up.Send(func() {
		select {
		case s.reports <- report:
			s.agent.node.site.World.Wake()
		default: // the gateway has stopped reading
		}
	})
}

// close is the agent's. The gateway may go on with a report for a while before it notices.
func (s *stream) close() {
	w := s.agent.node.site.World
	s.down.Close()
	s.gateway.In(w.Dice(s.key).Between(0, missedPings*pingEvery), s.key.And("close"), func() {
		s.up.Close()
		s.cancel()
		w.Wake()
	})
}

func (s *stream) Context() context.Context { return s.ctx }

func (s *stream) RecvMsg(into any) error {
	select {
	case report := <-s.reports:
		proto.Merge(into.(*ebbv1.NodeReport), report)
		return nil
	case <-s.ctx.Done():
		return s.ctx.Err()
	}
}

// SendMsg keeps one assignment of each moment. When a commit wakes a stream for two reasons, it is a
// matter of chance whether the gateway sends the same orders once, or again without their lease.
func (s *stream) SendMsg(assignment any) error {
	if next := assignment.(*ebbv1.Assignment); next.GetLease() != nil || s.unsent.Load() == nil {
		s.unsent.Store(next)
	}
	s.gateway.In(0, s.key, s.flush)
	return nil
}

func (s *stream) flush() {
	if assignment := s.unsent.Swap(nil); assignment != nil {
		s.down.Send(func() { s.agent.receive(assignment) })
	}
}
