package main

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/oidctest"
)

const signOnConfig = `
budgets:
  - {name: vision, members: ["group:vision"], managers: ["group:leads"]}
  - {name: speech, members: [bob]}
sign_on:
  issuer: %s
  client_id: ebb
  recheck_every: 1s
  roles: {admin: [ops], manager: [leads], member: [staff], billing: [finance]}
`

func clusterWithSignOn(t *testing.T) (*cluster, *oidctest.Provider) {
	c := newCluster(t).start()
	provider := oidctest.Start(t, c.url+"/console/sign-on")
	provider.Set("ada", "staff", "vision", "choir")
	c.ebb("apply", "--prune", "-f", c.write("cluster.yaml", fmt.Sprintf(signOnConfig, provider.URL)))
	return c, provider
}

// signOn goes through the device flow as a user, or denies the login if the name is empty.
func (c *cluster) signOn(provider *oidctest.Provider, user string, role ebbv1.Role) (token string, _ error) {
	conn := must(grpc.NewClient(strings.TrimPrefix(c.url, "http://"), grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer conn.Close()
	api, ctx := ebbv1.NewSignOnServiceClient(conn), c.t.Context()
	begun := must(api.StartLogin(ctx, &ebbv1.StartLoginRequest{}))
	request := &ebbv1.FinishLoginRequest{Login: begun.GetLogin(), Role: role}
	if early := must(api.FinishLogin(ctx, request)); early.GetToken() != nil {
		c.t.Fatal("a login got a token before it was approved")
	}
	must(0, provider.Answer(ctx, begun.GetUserCode(), user))
	answer, err := api.FinishLogin(ctx, request)
	return answer.GetToken().GetSecret(), err
}

func (c *cluster) accepts(token string) bool {
	code, _ := c.request(http.MethodGet, "/v1/identity", token, "")
	return code == http.StatusOK
}

func TestLoginWithTheDeviceFlowAndLoseAccessWithTheProvider(t *testing.T) {
	c, provider := clusterWithSignOn(t)
	admin := c.token("admin")
	s := c.inTerminal("login", c.url)
	s.shows(provider.URL, "Your code is ")
	must(0, provider.Answer(t.Context(), s.shows(". Waiting"), "ada"))
	if groups := s.shows("Groups", "Member of"); strings.TrimSpace(groups) != "staff, vision" {
		t.Errorf("ada is in the groups %q", groups)
	}
	s.exits(0)

	held := c.submit("--begin 1h", "true")
	if job := c.job(held); job.GetUser() != "ada" || job.GetBudget() != "vision" {
		t.Errorf("her job is %v", job)
	}
	c.fails(1, "not a member of budget speech", "submit", "--budget", "speech", "--", "true")
	own := c.ebb("token", "create", "--expires", "7d")

	provider.Set("ada", "staff")
	eventually(t, "her job is held", func() bool { return strings.Contains(c.job(held).GetReason(), "no longer a member") })

	provider.SetDown(true)
	eventually(t, "the gateway finds the provider down", func() bool { return strings.Contains(c.up.said(), "could not be checked") })
	if !c.accepts(own) {
		t.Error("an outage of the provider locked ada out")
	}
	provider.SetDown(false)

	following := c.launch(c.command(t.Context(), "events", "-f", "--token", own))
	eventually(t, "the stream is open", func() bool { return strings.Contains(following.said(), "job_submitted") })
	provider.Remove("ada")
	<-following.done
	if c.accepts(own) || !strings.Contains(following.said(), "no longer confirms") {
		t.Errorf("after her removal, her stream said %s", following.said())
	}
	c.fails(1, "sign on again", "whoami")

	provider.Set("ada", "staff") // another person
	if _, err := c.signOn(provider, "ada", 0); !strings.Contains(fmt.Sprint(err), "another person") {
		t.Errorf("a new person with her name got %v", err)
	}
	c.ebb("token", "revoke", "--user", "ada", "--token", admin)
	if !c.accepts(must(c.signOn(provider, "ada", 0))) || c.accepts(own) {
		t.Error("the name was not freed, or the first person's token works again")
	}
	c.stopAndAudit()
}

func TestGroupsGiveRoles(t *testing.T) {
	c, provider := clusterWithSignOn(t)
	provider.Set("mia", "leads", "finance")
	provider.Set("eve", "choir")
	provider.Set("admin", "ops")
	for _, refused := range []struct {
		user, says string
		role       ebbv1.Role
	}{
		{user: "eve", says: "in no group"},
		{user: "admin", says: "the cluster's own admin"},
		{user: "", says: "access_denied"},
		{user: "ada", role: ebbv1.Role_ROLE_ADMIN, says: "do not give the role admin"},
		{user: "mia", role: ebbv1.Role_ROLE_NODE, says: "do not give the role node"},
	} {
		if _, err := c.signOn(provider, refused.user, refused.role); !strings.Contains(fmt.Sprint(err), refused.says) {
			t.Errorf("%v got %v", refused, err)
		}
	}
	manager, billing := must(c.signOn(provider, "mia", 0)), must(c.signOn(provider, "mia", ebbv1.Role_ROLE_BILLING))
	member := c.ebb("token", "create", "--token", manager, "--role", "member")
	edited := strings.Replace(c.ebb("config", "--token", manager), `members: ["group:vision"]`, `members: [zoe]`, 1)
	c.ebb("apply", "--token", manager, "-f", c.write("edited.yaml", edited))

	provider.Set("mia", "staff", "finance")
	eventually(t, "mia is no manager", func() bool { return !c.accepts(manager) })
	if !c.accepts(billing) || !c.accepts(member) {
		t.Error("mia lost roles that her groups still give")
	}
}

func TestUsersMakeTokensWithinTheirOwnRights(t *testing.T) {
	c := newCluster(t).start()
	c.fails(2, "no single sign-on", "login", "--sso", c.url)
	ada := c.ebb("token", "create", "--user", "ada", "--expires", "10d")
	c.fails(1, "only their own", "token", "create", "--token", ada, "--user", "bob")
	c.fails(1, "only their own", "token", "create", "--token", ada, "--node", "ada")
	c.fails(1, "cannot create one with the role manager", "token", "create", "--token", ada, "--role", "manager")
	c.fails(2, "cannot outlast", "token", "create", "--token", ada, "--expires", "11d")
	c.fails(2, "cannot outlast", "token", "create", "--token", ada, "--expires", "never")
	child := c.ebb("token", "create", "--token", ada)
	grandchild := c.ebb("token", "create", "--token", child, "--expires", "1h")
	listed := decode[ebbv1.ListTokensResponse](t, c.ebb("token", "list", "--token", child, "-o", "json")).GetTokens()
	if len(listed) != 3 || !proto.Equal(listed[1].GetExpireTime(), listed[0].GetExpireTime()) {
		t.Fatalf("her tokens are %v", listed)
	}
	c.ebb("token", "revoke", "--token", ada, listed[1].GetId())
	if !c.accepts(ada) || c.accepts(child) || c.accepts(grandchild) {
		t.Error("revoking a token must end those made with it, and no others")
	}
}

// visitProvider begins a login as ada in the console, and returns the form that the console's script would then post.
func (c *cluster) visitProvider() url.Values {
	v := &visitor{cluster: c}
	v.post("/console/sign-on/start", url.Values{"origin": {c.url}})
	client := http.Client{CheckRedirect: func(r *http.Request, _ []*http.Request) error {
		if r.URL.Path == "/console/sign-on" {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	send := func(method, address string, form url.Values) (arrivedAt *url.URL) {
		request := must(http.NewRequestWithContext(c.t.Context(), method, address, strings.NewReader(form.Encode())))
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		response, err := client.Do(request)
		if err != nil {
			c.t.Fatal(err)
		}
		defer response.Body.Close()
		if next, err := response.Location(); err == nil {
			return next
		}
		return response.Request.URL
	}
	page := send(http.MethodGet, v.last.Get("Ebb-Provider"), nil)
	login := url.Values{"id": {page.Query().Get("authRequestID")}, "username": {"ada"}, "password": {oidctest.Password}}
	form := send(http.MethodPost, page.String(), login).Query()
	form.Set("origin", c.url)
	form.Set("verifier", v.last.Get("Ebb-Verifier"))
	return form
}

func TestSignOnRefusesWhatTheSpecificationSaysTo(t *testing.T) {
	c, provider := clusterWithSignOn(t)
	finish := func(form url.Values, says string) {
		t.Helper()
		v := &visitor{cluster: c}
		code, body := v.post("/console/sign-on", form)
		if accepted := says == ""; accepted != (v.session != "") || accepted != (code == http.StatusNoContent) ||
			!strings.Contains(body, says) {
			t.Errorf("want %q, got %d %s", says, code, body)
		}
	}
	captured := make(chan string, 1)
	provider.Tamper(func(idToken string) string {
		select {
		case captured <- idToken:
		default:
		}
		return idToken
	})
	used := c.visitProvider()
	finish(used, "")
	finish(used, "invalid_grant")
	earlier := <-captured

	mine, theirs := c.visitProvider(), c.visitProvider()
	theirs.Set("verifier", mine.Get("verifier"))
	finish(theirs, "not for a login that this tab began")
	theirs.Set("state", mine.Get("state"))
	finish(theirs, "invalid_grant") // PKCE binds their code to their own verifier

	unsigned := func(idToken string) string {
		return base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + strings.Split(idToken, ".")[1] + "."
	}
	for says, tamper := range map[string]func(string) string{
		"belongs to another login":       func(string) string { return earlier },
		"is expired":                     provider.WithClaim("exp", "1000000000"),
		"expected audience":              provider.WithClaim("aud", `["wiki"]`),
		"issued to another client":       provider.WithClaim("azp", `"wiki"`),
		"issued by a different provider": provider.WithClaim("iss", `"https://other.example"`),
		"about another user":             provider.WithClaim("sub", `"someone"`),
		"is not valid":                   unsigned,
	} {
		provider.Tamper(tamper)
		finish(c.visitProvider(), says)
	}

	provider.Tamper(provider.WithClaim("note", `"signed with the old key"`))
	finish(c.visitProvider(), "")
	provider.RotateKey()
	finish(c.visitProvider(), "failed to verify signature")
	provider.Tamper(nil)
	finish(c.visitProvider(), "")
}

func TestSignOnInABrowser(t *testing.T) {
	program := findChromium(t)
	c, _ := clusterWithSignOn(t)
	b := newBrowser(t, program)
	b.open(c.url + "/console/sign-on?code=stolen&state=forged")
	b.awaitText(".callout", "not for a login that this tab began")

	b.open(c.url + "/console/jobs")
	b.press("#sign-on button")
	b.typeInto("#username", "ada")
	b.typeInto("#password", oidctest.Password+kb.Enter)
	b.awaitText(".who", "ada")
	b.await("location.pathname == '/console/jobs' && sessionStorage.length == 0")

	b.press("header form button")
	b.awaitText("h1", "Sign in")
	if tokens := c.ebb("token", "list"); strings.Contains(tokens, "ada") {
		t.Errorf("signing out left her token:\n%s", tokens)
	}
}
