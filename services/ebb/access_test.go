package main

import (
	"net/http"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

func TestEachRoleGetsOnlyItsRoutes(t *testing.T) {
	c := newCluster(t).start()
	admin, member := c.token("admin"), c.ebb("token", "create", "--user", "ada")
	node := "/v1/nodes/" + decode[ebbv1.ListNodesResponse](t, c.ebb("nodes", "-o", "json")).GetNodes()[0].GetName()
	spare := decode[ebbv1.Token](t, c.ebb("token", "create", "--user", "bob", "-o", "json")).GetId()
	for _, route := range []struct {
		method, path, body string
		forMembers         bool
	}{
		{http.MethodGet, "/v1/nodes", "", true},
		{http.MethodGet, node, "", true},
		{http.MethodGet, "/v1/quota", "", true},
		{http.MethodGet, "/v1/forecast", "", true},
		{http.MethodGet, "/v1/metrics?since=3600s", "", true},
		{http.MethodGet, "/v1/shares?by_user=true", "", true},
		{http.MethodGet, "/v1/config", "", true},
		{http.MethodPost, "/v1/config:apply", `{"document":"policy: open"}`, false},
		{http.MethodPost, "/v1/tokens", `{"user":"ada","role":"ROLE_ADMIN"}`, false},
		{http.MethodGet, "/v1/tokens", "", false},
		{http.MethodPost, "/v1/tokens/" + spare + ":revoke", "", false},
		{http.MethodPost, node + ":resume", "", false},
		{http.MethodPost, node + ":drain", `{"deadline_after":"60s"}`, false},
	} {
		for _, token := range []string{c.token("node"), member, admin} {
			want := http.StatusForbidden
			if token == admin || (token == member && route.forMembers) {
				want = http.StatusOK
			}
			if code, body := c.request(route.method, route.path, token, route.body); code != want {
				t.Errorf("%s %s: %d %s, want %d", route.method, route.path, code, body, want)
			}
		}
	}
	if code, _ := c.request(http.MethodGet, "/readyz", "", ""); code != http.StatusOK || !strings.Contains(c.ebb("nodes"), "drained") {
		t.Errorf("with its only node drained, /readyz is %d:\n%s", code, c.ebb("nodes"))
	}
	if log := c.ebb("events", "-o", "json") + c.up.said(); strings.Contains(log, member) {
		t.Error("a member's token is in a log")
	}
	c.stopAndAudit()
}

func TestANodesTokenSpeaksForItAlone(t *testing.T) {
	c := newCluster(t).start()
	agent := c.spawn("agent", "--server", c.url, "--token", c.token("node"), "--name", "far", "--data-dir", c.path("far"))
	eventually(t, "the agent is refused", func() bool { return strings.Contains(agent.said(), "ebb: the token is for node ") })
}

func TestARevokedTokenStaysRevoked(t *testing.T) {
	c := newCluster(t).start()
	first, second := c.token("admin"), c.ebb("token", "create", "--user", "root", "--role", "admin")
	stream := must(c.dial().ReadEvents(t.Context(), &ebbv1.ReadEventsRequest{Follow: true}))
	must(stream.Recv())

	c.ebb("token", "revoke", decode[ebbv1.ListTokensResponse](t, c.ebb("token", "list", "-o", "json")).GetTokens()[0].GetId())
	var err error
	for err == nil {
		_, err = stream.Recv()
	}
	if status.Code(err) != codes.Unauthenticated {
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
