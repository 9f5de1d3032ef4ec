package main

import (
	"net/http"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/client"
)

func TestANodesTokenSpeaksForItAlone(t *testing.T) {
	c := newCluster(t).start()
	own := decode[ebbv1.ListNodesResponse](t, c.ebb("nodes", "-o", "json")).GetNodes()[0].GetName()
	token := c.ebb("token", "create", "--node", "far")
	flags := []string{"agent", "--fake-gpus", "1", "--data-dir", c.path("far"), "--token-file"}
	c.fails(1, "needs the role node", append(flags, c.path("data/admin.token"), "--name", "far")...)
	c.fails(1, "the token is for node far", append(flags, c.write("far.token", token), "--name", own)...)

	conn := must(client.Target{Server: c.url, Token: token}.Dial())
	defer conn.Close()
	far := ebbv1.NewAgentServiceClient(conn)
	job := c.submit("--gpus 4", "true")
	c.ebb("wait", job)
	forged := &ebbv1.OutputChunk{Attempt: &ebbv1.AttemptId{Job: 1, Number: 1}, Data: []byte("forged")}
	for node, want := range map[string]codes.Code{own: codes.PermissionDenied, "far": codes.NotFound} {
		if _, err := far.SaveOutput(t.Context(), &ebbv1.SaveOutputRequest{Node: node, Chunk: forged}); status.Code(err) != want {
			t.Errorf("output for another node's worker, as %s: %v, want %v", node, err, want)
		}
	}

	c.ebb("node", "drain", own)
	if code, _ := c.request(http.MethodGet, "/readyz", "", ""); code != http.StatusOK {
		t.Errorf("with its only node drained, /readyz is %d", code)
	}

	attend := func(token, node string) grpc.BidiStreamingClient[ebbv1.NodeReport, ebbv1.Assignment] {
		conn := must(client.Target{Server: c.url, Token: token}.Dial())
		t.Cleanup(func() { _ = conn.Close() })
		stream := must(ebbv1.NewAgentServiceClient(conn).Attend(t.Context()))
		must(0, stream.Send(reportOf(node)))
		must(stream.Recv())
		return stream
	}
	stream := attend(c.ebb("token", "create", "--node", "turncoat"), "turncoat")
	must(0, stream.Send(reportOf(own)))
	if err := endOf(stream.Recv); status.Code(err) != codes.PermissionDenied {
		t.Errorf("a stream that changed its name ended with %v", err)
	}
	stream = attend(c.ebb("token", "create", "--node", "brief", "--expires", "3s"), "brief")
	if err := endOf(stream.Recv); status.Code(err) != codes.Unauthenticated ||
		!strings.Contains(err.Error(), "the token expired at") {
		t.Errorf("a stream whose token expired ended with %v", err)
	}

	agent := c.spawn(append(flags, c.path("far.token"), "--name", "far")...)
	eventually(t, "the node joins", func() bool { return strings.Contains(agent.said(), "has joined") })
	c.ebb("token", "revoke", "--node", "far")
	eventually(t, "the agent is refused", func() bool {
		return strings.Contains(agent.said(), "ebb: the token has been revoked")
	})

	c.ebb("token", "revoke", "--node", own)
	eventually(t, "ebb up loses its node", func() bool { return strings.Contains(c.up.said(), "gets no more orders") })
	c.ebb("whoami")
	c.stopAndAudit()
}

func reportOf(node string) *ebbv1.NodeReport {
	return &ebbv1.NodeReport{
		SendTime:  timestamppb.Now(),
		Inventory: &ebbv1.Inventory{Node: node, AgentId: "a", CpuMillis: 1000, MemoryBytes: 1 << 30},
	}
}

func endOf[M any](receive func() (M, error)) (err error) {
	for err == nil {
		_, err = receive()
	}
	return err
}

func TestARevokedTokenStaysRevoked(t *testing.T) {
	c := newCluster(t).start()
	first, second := c.token("admin"), c.ebb("token", "create", "--user", "root", "--role", "admin")
	stream := must(c.dial().ReadEvents(t.Context(), &ebbv1.ReadEventsRequest{Follow: true}))
	must(stream.Recv())

	c.ebb("token", "revoke",
		decode[ebbv1.ListTokensResponse](t, c.ebb("token", "list", "-o", "json")).GetTokens()[0].GetId())
	if err := endOf(stream.Recv); status.Code(err) != codes.Unauthenticated {
		t.Errorf("its open stream ended with %v", err)
	}

	c.stopAndAudit()
	c.start()
	for token, want := range map[string]int{first: http.StatusUnauthorized, second: http.StatusOK} {
		if code, body := c.request(http.MethodGet, "/v1/tokens", token, ""); code != want {
			t.Errorf("after a restart: %d %s, want %d", code, body, want)
		}
	}
	c.ebb("token", "list") // ebb up has made itself another
}
