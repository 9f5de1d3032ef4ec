package supervisor

import (
	"context"
	"io"
	"net"
	"os"

	"github.com/ebb-scheduler/ebb/services/agent/internal/ports"
	"github.com/ebb-scheduler/ebb/services/agent/internal/process"
	"github.com/ebb-scheduler/ebb/services/agent/internal/workerdir"
	"github.com/ebb-scheduler/ebb/services/internal/codec/link"
)

// maxForwards is how many connections of ebb port-forward a worker takes at once. A browser opens several.
const maxForwards = 128

// forward joins a client to a port of the worker, until either has closed its connection.
func (s *supervisor) forward(conn *net.UnixConn) {
	framed := workerdir.Framed(conn)
	first, err := framed.Recv()
	if err != nil {
		return
	}
	client := link.New(framed)
	server, err := s.dialPort(uint16(first.GetOpen().GetPort()))
	if err != nil {
		_ = client.Send(link.Refusal("%v", err)) // the client may have gone
		return
	}
	defer server.Close() //nolint:errcheck // the session is over either way
	s.forwards.Add(1)
	defer s.forwards.Add(-1)

	_ = client.Send(link.Opened(0)) // a client that has gone is noticed below
	go func() {
		<-client.Done()
		_ = server.Close()
	}()
	go func() {
		for frame, err := client.Recv(); err == nil; frame, err = client.Recv() {
			if frame.GetEndOfInput() {
				_ = server.CloseWrite()
			} else {
				_, _ = server.Write(frame.GetInput()) // reading shows that the server has gone
			}
		}
	}()
	_, _ = io.Copy(link.Writer{Link: client, Frame: link.Output}, server)
	_ = client.Send(link.End(0))
	<-client.Done() // so the client has it
}

func (s *supervisor) dialPort(port uint16) (*net.TCPConn, error) {
	ctx, root := context.Background(), os.Getpid()
	if c := s.order.Container; c != nil {
		first, err := c.Init(ctx)
		if err != nil {
			return nil, err
		}
		defer first.Release() //nolint:errcheck // it only frees a handle
		root = first.Pid
	}
	return ports.Dial(ctx, port, process.Descendants(root))
}
