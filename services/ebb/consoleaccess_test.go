package main

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

const consoleConfig = `
budgets:
  - {name: vision, share: 1, hp_limit: 4, members: [ada]}
  - {name: speech, share: 1, members: [bob]}
prices:
  currency: EUR
  rates: [{class: hp, per_gpu_hour: 3600}]
`

func TestConsoleShowsWhatTheAPIWould(t *testing.T) {
	c := newCluster(t)
	c.start("--config", c.write("cluster.yaml", consoleConfig))
	tokens := map[string]string{"admin": c.token("admin")}
	for user, role := range map[string]string{"ada": "member", "bob": "member", "fin": "billing"} {
		tokens[user] = c.ebb("token", "create", "--user", user, "--role", role)
	}
	id := c.submit("--token "+tokens["ada"]+" --class hp --gpus 2 --name moonshot", "seq 30000; await done")
	array := c.submit("--token "+tokens["ada"]+" --array 5-7 --hold", "true")
	c.awaitState(id, ebbv1.State_STATE_RUNNING)
	job, node := "/console/jobs/"+id, "/console/nodes/"+c.job(id).GetAttempts()[0].GetWorkers()[0].GetNode()
	admin, ada, bob, fin := c.visitorWith(tokens["admin"]), c.visitorWith(tokens["ada"]), c.visitorWith(tokens["bob"]),
		c.visitorWith(tokens["fin"])

	for _, path := range []string{
		"/console/", node, "/console/spot", "/console/budgets", "/console/jobs", job, job + "/story",
		"/console/invoices", "/console/events",
	} {
		(&visitor{cluster: c}).sees(path, http.StatusUnauthorized, "Sign in", "!vision")
		admin.sees(path, http.StatusOK, "!Demo")
		if policy := admin.last.Get("Content-Security-Policy"); !strings.Contains(policy, "frame-ancestors 'none'") ||
			strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %q", path, policy)
		}
	}
	eventually(t, "the output is stored", func() bool { return strings.HasSuffix(c.ebb("logs", id), "30000") })
	ada.sees(job, http.StatusOK, "moonshot", "\n30000\n", "\n20000\n", "!\n19000\n", "the last 64 KiB", "Cancel job")
	ada.sees("/console/jobs/"+array, http.StatusOK, array+"_5", array+"_7", "!moonshot")
	ada.sees("/console/", http.StatusOK, "2 hp, 2 idle")
	ada.sees("/console/events", http.StatusOK, "by ada", "!token granted")
	ada.sees("/console/invoices", http.StatusForbidden, "Not allowed", `!href="/console/invoices"`)
	bob.sees("/console/", http.StatusOK, "2 of 4 GPUs", "!2 hp")
	bob.sees("/console/jobs", http.StatusOK, "!moonshot")
	bob.sees("/console/events", http.StatusOK, "node joined", "!by ada")
	bob.sees(job, http.StatusForbidden, "!moonshot")
	fin.sees("/console/jobs", http.StatusForbidden)
	admin.sees("/console/jobs/99", http.StatusNotFound, "no job 99")
	admin.sees("/console/spot?since=1y", http.StatusBadRequest, "expected one of")
	if code, _ := bob.post(job+"/cancel", nil); code != http.StatusForbidden {
		t.Errorf("bob's cancel of ada's job: %d", code)
	}

	eventually(t, "a second has been spent", func() bool {
		return len(decode[ebbv1.Shares](t, c.ebb("shares", "-o", "json")).GetSpending().GetBudgets()) > 0
	})
	ada.sees("/console/budgets", http.StatusOK, " EUR")
	bob.sees("/console/budgets", http.StatusOK, "vision", "! EUR")
	c.write("done", "")
	c.ebb("cancel", array)
	c.rated(id)
	fin.sees("/console/invoices", http.StatusOK, "/console/invoices/draft?currency=EUR")
	fin.sees("/console/invoices/draft?organization=vision", http.StatusOK, "EUR to vision", "Draft invoice")

	c.listsTheEventsThatItStreams(tokens["ada"])
	c.listsTheEventsThatItStreams(tokens["bob"])
}

func (c *cluster) listsTheEventsThatItStreams(token string) {
	const types = "types=job_submitted&types=job_deferred&types=attempt_placed&types=config_applied&types=node_joined&types=token_granted"
	var streamed, listed []*ebbv1.LoggedEvent
	_, lines := c.request(http.MethodGet, "/v1/events?"+types, token, "")
	for line := range strings.Lines(lines) {
		streamed = append(streamed,
			decode[ebbv1.LoggedEvent](c.t,
				strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(line), `{"result":`), "}")))
	}
	for next, more := "", true; more; more = next != "" {
		_, body := c.request(http.MethodGet, "/v1/events:list?page_size=2&page_token="+next+"&"+types, token, "")
		page := decode[ebbv1.ListEventsResponse](c.t, body)
		listed, next = append(listed, page.GetEvents()...), page.GetNextPageToken()
	}
	slices.Reverse(listed)
	if len(listed) == 0 ||
		!slices.EqualFunc(streamed, listed, func(a, b *ebbv1.LoggedEvent) bool { return proto.Equal(a, b) }) {
		c.t.Errorf("streamed %v, but listed %v", streamed, listed)
	}
}

func TestConsoleSessions(t *testing.T) {
	c := newCluster(t)
	c.writePast()
	c.start("--clickhouse", "http://"+freeAddress(t)) // sessions need no ledger
	token := c.ebb("token", "create", "--user", "ada")
	link := c.ebb("console", "--token", token)
	_, secret, _ := strings.Cut(link, "#")

	v := &visitor{cluster: c}
	code, _ := v.post("/console/sign-in", url.Values{"link": {secret}})
	if code != http.StatusNoContent || v.session == "" || v.last.Get("Set-Cookie") != "" {
		t.Errorf("signing in: %d %v", code, v.last)
	}
	v.sees("/console/", http.StatusOK, "ada")
	v.sees("/v1/identity", http.StatusUnauthorized)
	if code, _ := c.request(http.MethodGet, "/v1/identity", v.session, ""); code != http.StatusUnauthorized {
		t.Errorf("the session as a token: %d", code)
	}
	if kept := c.ebb("events", "-o", "json") + c.up.said(); strings.Contains(kept, secret) ||
		strings.Contains(kept+link+v.session, token) {
		t.Error("a secret has leaked")
	}
	for says, form := range map[string]url.Values{
		"has been used":  {"link": {secret}},
		"or has expired": {"link": {v.session}},
		"not a token":    {"token": {"ebb_\nÄ"}},
		"not one of":     {"token": {"ebb_ABCDEFGHIJKLMNOPQRSTUVWXYZ"}},
		"needs a user":   {"token": {c.ebb("token", "create", "--node", "far")}},
	} {
		if code, body := (&visitor{cluster: c}).post("/console/sign-in", form); code != http.StatusUnauthorized ||
			!strings.Contains(body, says) {
			t.Errorf("%s: %d %s", says, code, body)
		}
	}

	c.ebb("invoice", "close", "2026-01")
	c.visitorWith(c.token("admin")).sees("/console/invoices", http.StatusServiceUnavailable,
		"The ledger is not answering")

	copied := *v
	v.post("/console/sign-out", nil)
	copied.sees("/console/", http.StatusUnauthorized, "session has ended")

	brief := c.visitorWith(c.ebb("token", "create", "--user", "brief", "--expires", "4s"))
	eventually(t, "a session ends with its token", func() bool {
		code, body := brief.send(http.MethodGet, "/console/", nil)
		return code == http.StatusUnauthorized && strings.Contains(body, "token expired")
	})
}
