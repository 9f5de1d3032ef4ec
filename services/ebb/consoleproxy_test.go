package main

import (
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/ebb-scheduler/ebb/services/ebb/internal/serve"
	"github.com/ebb-scheduler/ebb/services/gateway"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery/warehouse"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/oidctest"
)

// httpsProxy ends TLS, and sends each request to the next of some gateways.
func httpsProxy(t *testing.T, gateways ...string) string {
	var requests atomic.Int64
	proxy := httptest.NewTLSServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(must(url.Parse(gateways[int(requests.Add(1))%len(gateways)])))
	}})
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func TestConsoleBehindAProxyWithTwoGatewaysThroughOutages(t *testing.T) {
	program := findChromium(t)
	c := newCluster(t)
	broker, dsn := startNATS(t, t.TempDir()), "http://ledger:sesame@"+freeAddress(t)+"/ebb"
	database := c.service("clickhouse", "--data-dir", "clickhouse", "--clickhouse", dsn).says(t, "200", "serving")
	c.start("--nats", broker.ClientURL(), "--clickhouse", dsn)
	ledger := must(warehouse.Open(must(serve.ParseDSN(dsn))))
	defer ledger.Close()
	forgetful := func() string {
		return serveGateway(t, broker.ClientURL(), &gateway.Gateway{Ledger: ledger, RecentJobs: 1})
	}
	front := httpsProxy(t, forgetful(), forgetful())

	provider := oidctest.Start(t, front+"/console/sign-on")
	provider.Set("olga", "ops")
	c.ebb("apply", "-f", c.write("cluster.yaml",
		fmt.Sprintf("sign_on: {issuer: %s, client_id: ebb, roles: {admin: [ops]}}", provider.URL)))
	old := c.submit("--name ancient", "echo long ago")
	c.rated(c.ended(old))
	for range 3 {
		c.rated(c.ended(c.submit("", "true")))
	}
	live := c.submit("--name current --begin 1h", "true")

	b := newBrowser(t, program)
	b.open(front + "/console/jobs/" + old)
	b.press("#sign-on button")
	b.typeInto("#username", "olga")
	b.typeInto("#password", oidctest.Password+kb.Enter)
	b.awaitText("main", "ancient")
	b.awaitText("main", "long ago")

	database.end(syscall.SIGTERM)
	b.open(front + "/console/jobs/" + old)
	b.awaitText("main", "The ledger is not answering")
	b.open(front + "/console/jobs/" + live)
	b.awaitText("main", "current")

	broker.Shutdown()
	b.await("document.getElementById('stale').textContent != '' || /not answering/.test(document.body.textContent)")
	if b.value("localStorage.length") != "1" {
		t.Error("an outage of NATS signed the visitor out")
	}
}

func (c *cluster) ended(id string) string {
	c.ebb("wait", id)
	return id
}
