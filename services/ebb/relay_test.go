package main

import (
	"context"
	"net"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/natstest"
)

// gatewayBeside runs one that no agent talks to, and returns its URL.
func gatewayBeside(t *testing.T, natsURL string) string {
	return serveGateway(t, natsURL, &gateway.Gateway{RecentJobs: gateway.RecentJobs})
}

func serveGateway(t *testing.T, natsURL string, g *gateway.Gateway) string {
	conn := must(nats.Connect(natsURL))
	g.Conn, g.Log, g.Logger, g.Replicas = conn, must(events.Open(t.Context(), conn)), natstest.Logger(t), 1
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	ctx, stop := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { _ = g.Serve(ctx, listener) }) // its clients show whether it works
	t.Cleanup(func() {
		stop()
		serving.Wait()
		conn.Close()
	})
	return "http://" + listener.Addr().String()
}

func TestSessionsCrossGateways(t *testing.T) {
	c := newCluster(t)
	natsURL := listeningNATS(t)
	c.start("--nats", natsURL)
	c.env = append(c.env, "EBB_SERVER="+gatewayBeside(t, natsURL), "EBB_TOKEN="+c.token("admin"))

	id := c.submit("--workers 2 -e WORD=sesame", "await done")
	c.awaitState(id, ebbv1.State_STATE_RUNNING)
	c.checkExec(id, c.token("admin"))
	c.write("done", "")

	s := c.inTerminal("run", "--pty", "--", "sh", "-c", "echo ready; read -r word; echo got $word; exit 3")
	s.shows("ready")
	s.press(detachKeys)
	s.exits(0)
	s = c.inTerminal("attach", "2")
	s.shows("ready")
	s.press("it\r")
	s.shows("got it")
	s.exits(3)
}
