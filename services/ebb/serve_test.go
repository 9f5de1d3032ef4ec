package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/user"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

func freeAddress(t testing.TB) string {
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}

// A service is one ebb serve.
type service struct {
	*daemon
	monitor string
}

func (c *cluster) service(name string, flags ...string) *service {
	monitor := freeAddress(c.t)
	return &service{c.spawn(append([]string{"serve", name, "--monitor", monitor}, flags...)...), monitor}
}

// probe returns the status and the body, or nothing while the process does not listen.
func (s *service) probe(ctx context.Context, path string) string {
	response, err := http.DefaultClient.Do(must(http.NewRequestWithContext(ctx, http.MethodGet,
		"http://"+s.monitor+path, nil)))
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // a process that is stopping may cut it short
	return fmt.Sprintf("%d %s", response.StatusCode, body)
}

func (s *service) says(t *testing.T, code, words string) *service {
	t.Helper()
	eventually(t, fmt.Sprint(s.Args[2], " says ", code, " ", words), func() bool {
		said := s.probe(t.Context(), "/readyz")
		return strings.HasPrefix(said, code) && strings.Contains(said, words)
	})
	return s
}

// guardedNATS returns a server, not yet started, that wants a client's certificate and a user's
// credentials. The services find both through their environment.
func (c *cluster) guardedNATS() *server.Server {
	operator, system, account, user := must(nkeys.CreateOperator()), must(nkeys.CreateAccount()),
		must(nkeys.CreateAccount()), must(nkeys.CreateUser())
	trusted := must(jwt.DecodeOperatorClaims(must(jwt.NewOperatorClaims(must(operator.PublicKey())).Encode(operator))))
	accounts, ebb := &server.MemAccResolver{}, jwt.NewAccountClaims(must(account.PublicKey()))
	ebb.Limits.JetStreamLimits = jwt.JetStreamLimits{
		DiskStorage: jwt.NoLimit, MemoryStorage: jwt.NoLimit, Streams: jwt.NoLimit, Consumer: jwt.NoLimit,
	}
	for _, claims := range []*jwt.AccountClaims{ebb, jwt.NewAccountClaims(must(system.PublicKey()))} {
		must(0, accounts.Store(claims.Subject, must(claims.Encode(operator))))
	}
	c.write("ebb.creds",
		string(must(jwt.FormatUserConfig(must(jwt.NewUserClaims(must(user.PublicKey())).Encode(account)),
			must(user.Seed())))))

	c.certify("nats", "127.0.0.1", time.Now().Add(time.Hour))
	authority, pair := x509.NewCertPool(), must(tls.LoadX509KeyPair(c.path("nats.pem"), c.path("nats.key")))
	authority.AddCert(pair.Leaf)
	address := must(net.ResolveTCPAddr("tcp", freeAddress(c.t)))
	nats := must(server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: address.Port, NoSigs: true, JetStream: true, StoreDir: c.path("nats"),
		MaxPayload:       events.MaxCommitSize,
		TrustedOperators: []*jwt.OperatorClaims{trusted}, AccountResolver: accounts,
		SystemAccount: must(system.PublicKey()),
		TLSConfig: &tls.Config{
			Certificates: []tls.Certificate{pair}, ClientCAs: authority, ClientAuth: tls.RequireAndVerifyClientCert,
		},
		TLSTimeout: patience.Seconds(), AuthTimeout: patience.Seconds(),
	}))
	c.t.Cleanup(func() { nats.Shutdown(); nats.WaitForShutdown() })
	c.env = append(c.env, "EBB_NATS=tls://"+address.String(), "EBB_NATS_CREDS=ebb.creds", "EBB_NATS_CA_FILE=nats.pem",
		"EBB_NATS_CERT=nats.pem", "EBB_NATS_KEY=nats.key")
	return nats
}

func TestServicesRunApartAndHandOver(t *testing.T) {
	c := newCluster(t)
	nats := c.guardedNATS()
	addresses := []string{freeAddress(t), freeAddress(t)}
	c.url = "http://" + addresses[1]
	c.env = append(c.env, "EBB_CLICKHOUSE=http://ledger:sesame@"+freeAddress(t)+"/ebb",
		"EBB_SERVER=http://"+addresses[0]+","+c.url)
	must(0, os.Mkdir(c.path("data"), 0o700))

	first := c.service("placement", "--lease", "1m", "--verbose").says(t, "503", "nats: starting")
	if alive := first.probe(t.Context(), "/healthz"); alive != "200 alive\n" {
		t.Errorf("while it waits for NATS, /healthz says %q", alive)
	}
	nats.Start()
	first.says(t, "200", "placement: leader")
	c.fails(2, "NATS refuses this client", "serve", "placement", "--nats-creds=")
	c.fails(2, "certificate", "serve", "placement", "--nats-ca-file=")

	eventually(t, "placement has a snapshot", func() bool { return strings.Contains(first.said(), "took a snapshot") })
	second := c.service("placement", "--verbose").says(t, "200", "placement: standby")
	if !strings.Contains(second.said(), "starting from a snapshot") {
		t.Error("the standby did not start from the leader's snapshot")
	}
	config := c.write("cluster.yaml", "budgets: [{name: default, share: 1}, {name: seeded, share: 1}]")
	gateway := func(i int) *service {
		return c.service("gateway", "--listen", addresses[i], "--admin-token-file", "data/admin.token", "--config",
			config)
	}
	gateways := []*service{gateway(0), gateway(1)}
	c.service("clickhouse", "--data-dir", "clickhouse").says(t, "200", "serving")
	c.service("billing").says(t, "200", "delivery: leader")
	c.service("ledger").says(t, "200", "ledger: leader")
	for _, g := range gateways {
		g.says(t, "200", "api: serving")
	}
	c.env = append(c.env, "EBB_TOKEN_FILE=data/admin.token")
	_, link, _ := strings.Cut(c.ebb("console", "--server", "http://"+addresses[0]), "#")
	elsewhere := &visitor{cluster: c}
	elsewhere.post("/console/sign-in", url.Values{"link": {link}})
	elsewhere.sees("/console/", http.StatusOK, "No node has joined yet")
	c.spawn("agent", "--name", "n1", "--data-dir", "agent", "--fake-gpus", "4", "--allow-root", "--default-user",
		must(user.Current()).Username,
		"--token-file", c.write("node.token", c.ebb("token", "create", "--node", "n1")))
	eventually(t, "the node has joined", func() bool { return strings.Contains(c.ebb("nodes"), "n1") })
	id := c.submit("--class spot --budget seeded --gpus 1", "await finish")
	c.awaitState(id, ebbv1.State_STATE_RUNNING)
	c.ebb("apply", "-f",
		c.write("later.yaml",
			"budgets: [{name: default, share: 1}, {name: seeded, share: 1}, {name: later, share: 1}]"))

	// Each stops cleanly, and the job runs on. A gateway that comes back does not undo the apply.
	for i, s := range append(gateways, first) {
		s.end(syscall.SIGTERM)
		if !s.ProcessState.Success() {
			t.Errorf("%s ended with %v", s.Args[2], s.ProcessState)
		}
		if s == first {
			second.says(t, "200", "placement: leader")
			break
		}
		c.ebb("job", id)
		gateway(i).says(t, "200", "api: serving")
	}
	c.write("finish", "")
	c.ebb("wait", id)
	if attempts := c.rated(id); len(attempts) != 1 || !strings.Contains(c.ebb("config"), "later") {
		t.Errorf("the job had %d attempts, and the config is:\n%s", len(attempts), c.ebb("config"))
	}
	c.ebb("audit", "verify")
}

func TestServeNamesWhatItLacks(t *testing.T) {
	c := newCluster(t)
	const nats = "--nats=nats://127.0.0.1:1"
	c.fails(2, "one of gateway placement", "serve")
	c.fails(2, "expected --nats", "serve", "placement")
	c.fails(2, "expected --clickhouse", "serve", "ledger", nats)
	c.fails(2, "expected 1s to 1m", "serve", "billing", nats, "--lease", "10ms")
	c.fails(2, "expected at least 26", "serve", "gateway", nats, "--clickhouse=http://127.0.0.1:1",
		"--admin-token-file", c.write("token", "admin"))
	c.fails(2, "serves only a DSN such as", "serve", "clickhouse", "--clickhouse=clickhouse://127.0.0.1:9000")
	if _, said, code := c.try("serve", "placement", "--nats", "nats://ebb:sesame@%zz"); code != 2 ||
		strings.Contains(said, "sesame") {
		t.Errorf("a wrong URL gave %d: %s", code, said)
	}
}
