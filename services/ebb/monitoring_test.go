package main

import (
	"encoding/json"
	"net"
	"net/http"
	"os"
	"os/user"
	"slices"
	"strings"
	"syscall"
	"testing"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// with returns the cluster as commands see it that have some more variables.
func (c *cluster) with(variables ...string) *cluster {
	other := *c
	other.env = slices.Concat(c.env, variables)
	return &other
}

// checkTrace follows a worker's TRACEPARENT back to that of whoever submitted its job.
func (c *collector) checkTrace(t *testing.T, submitter, worker string) []span {
	t.Helper()
	caller, process := strings.Split(submitter, "-"), strings.Split(worker, "-")
	if len(process) != 4 || process[1] != caller[1] {
		t.Fatalf("a job submitted in %s has the TRACEPARENT %q", submitter, worker)
	}
	var line []span
	eventually(t, "the spans from "+submitter+" to "+worker+" have arrived", func() bool {
		line = c.lineage(process[2])
		return len(line) > 0 && line[0].parent == caller[2]
	})
	var names []string
	for i, s := range line {
		names = append(names, s.service+": "+s.name)
		if s.trace != caller[1] || s.end < s.start || (i > 0 && s.start < line[0].start) {
			t.Errorf("%+v is out of place in the trace %s", s, caller[1])
		}
	}
	want := []string{
		"ebb-gateway: ebb.v1.EbbService/SubmitJob", "ebb-placement: placement submit", "ebb-placement: place",
		"ebb-gateway: order", "node: start",
	}
	if !slices.Equal(names, want) {
		t.Fatalf("the spans are %q, expected %q", names, want)
	}
	return line
}

func TestAJobIsTracedThroughAFailoverAndTheClusterIsMeasured(t *testing.T) {
	c := newCluster(t)
	c.guardedNATS().Start()
	collector, address := newCollector(t, "sesame"), freeAddress(t)
	silent := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	t.Cleanup(func() { silent.Close() })
	c.url = "http://" + address
	c.env = append(c.env, "EBB_CLICKHOUSE=http://ledger:sesame@"+freeAddress(t)+"/ebb", "EBB_SERVER="+c.url,
		"EBB_TOKEN_FILE=data/admin.token",
		"OTEL_EXPORTER_OTLP_ENDPOINT="+collector.url, "OTEL_EXPORTER_OTLP_HEADERS=key=sesame",
		"OTEL_BSP_SCHEDULE_DELAY=50", "OTEL_METRIC_EXPORT_INTERVAL=500")
	must(0, os.Mkdir(c.path("data"), 0o700))

	first := c.with("OTEL_EXPORTER_OTLP_PROTOCOL=grpc").service("placement", "--lease", "1m").says(t, "200",
		"placement: leader")
	second := c.service("placement", "--lease", "1m")
	gateway := c.service("gateway", "--listen", address, "--admin-token-file", "data/admin.token")
	billing := c.with("OTEL_EXPORTER_OTLP_ENDPOINT=http://"+silent.Addr().String()).service("billing", "--lease", "1m")
	c.service("clickhouse", "--data-dir", "clickhouse")
	ledger := c.with("OTEL_SDK_DISABLED=true").service("ledger", "--lease", "1m")
	gateway.says(t, "200", "api: serving")
	node := &service{monitor: freeAddress(t)}
	node.daemon = c.with("OTEL_SERVICE_NAME=node").spawn("agent", "--name", "n1", "--data-dir", "agent", "--fake-gpus",
		"4", "--container-runtime", "none",
		"--allow-root", "--default-user", must(user.Current()).Username, "--token-file", c.write("node.token",
			c.ebb("token", "create", "--node", "n1")),
		"--monitor", node.monitor, "--log-format", "json", "--verbose")
	node.says(t, "200", "agent: serving")

	// A spot job comes by REST. Under another leader, an owner's job comes by gRPC and evicts it.
	const byREST, byGRPC = "00-11111111111111111111111111111111-aaaaaaaaaaaaaaaa-01", "00-22222222222222222222222222222222-bbbbbbbbbbbbbbbb-01"
	const script = `echo $TRACEPARENT > $EBB_JOB_ID.$EBB_ATTEMPT; while [ -e data ] && [ ! -e finish$EBB_JOB_ID ]; do sleep 0.05; done`
	request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, c.url+"/v1/jobs",
		strings.NewReader(`{"class": "CLASS_SPOT", "gpus": 4, "working_dir": "`+c.home+`", "command": ["sh", "-c", "`+
			script+`"]}`)))
	request.Header = http.Header{"Authorization": {"Bearer " + c.token("admin")}, "Traceparent": {byREST}}
	response, err := http.DefaultClient.Do(request)
	if err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("the submission got %v, %v", response, err)
	}
	given := func(attempt string) string {
		eventually(t, "attempt "+attempt+" runs", func() bool { return strings.HasSuffix(c.read(attempt), "\n") })
		return strings.TrimSpace(c.read(attempt))
	}
	before := collector.checkTrace(t, byREST, given("1.1"))
	c.awaitState("1", ebbv1.State_STATE_RUNNING)
	second.says(t, "200", "placement: standby")
	if s := scrapeOf(t, first, second, gateway); s.sum("ebb_gpus") != 4 || s.sum(`ebb_gpus{class="spot"}`) != 4 ||
		s.sum("ebb_jobs_submitted_total") != 1 {
		t.Errorf("with a standby, there are %v and %v", s.matching("ebb_gpus"), s.matching("ebb_jobs_submitted_total"))
	}
	eventually(t, "metrics have come by both protocols", func() bool {
		return slices.Contains(collector.metricsOf("ebb-placement"), "ebb.gpus") &&
			slices.Contains(collector.metricsOf("ebb-gateway"), "ebb.api.calls") &&
			slices.Contains(collector.metricsOf("node"), "go.goroutine.count")
	})
	first.end(syscall.SIGTERM)
	c.with("TRACEPARENT="+byGRPC).submit("--class hp --gpus 3", script)
	collector.checkTrace(t, byGRPC, given("2.1"))

	billing.says(t, "200", "delivery: leader")
	ledger.says(t, "200", "ledger: leader")
	var s scrape
	eventually(t, "the eviction is charged for, and all have caught up", func() bool {
		s = scrapeOf(t, second, gateway, billing, ledger, node)
		return s.sum("ebb_charges_total") > 0 && len(s.matching("ebb_log_lag_commits")) == 6 &&
			s.sum("ebb_log_lag_commits") == 0
	})
	for selector, want := range map[string]float64{
		`ebb_gpus{class="hp", state="claimed"}`: 3, `ebb_gpus{state="free"}`: 1, `ebb_gpus`: 4,
		`ebb_nodes{state="ready"}`:     1,
		`ebb_queue_jobs{class="spot"}`: 1, `ebb_queue_gpus`: 4, `ebb_jobs_submitted_total`: 1, // the first is not counted again
		`ebb_evictions_total{cause="class"}`: 1, `ebb_guarantees_broken_total`: 1,
		`ebb_worker_start_duration_seconds_count`:            2,
		`ebb_api_calls_total{method="SubmitJob", code="OK"}`: 2, `ebb_part_state{part="placement", state="leader"}`: 1,
	} {
		if got := s.sum(selector); got != want {
			t.Errorf("%s is %v, expected %v", selector, got, want)
		}
	}
	manual := string(must(os.ReadFile("../../docs/guides/runbooks/alerts.md")))
	s.checkDashboard(t)
	s.checkAlerts(t, manual)
	s.checkReference(t, second, gateway, billing, ledger, node)

	c.write("finish2", "")
	after := collector.checkTrace(t, byREST, given("1.2"))
	if children := collector.children(before[1].id); after[1] != before[1] ||
		!slices.Equal(children, []string{"commit", "decide", "place", "place", "wait", "wait"}) {
		t.Errorf("the attempts descend from %+v, which has %q, and from %+v", before[1], children, after[1])
	}
	c.write("finish1", "")
	c.ebb("wait", "1")

	// Each stops cleanly, although billing's collector has never answered.
	for _, p := range []*service{node, gateway, billing, ledger} {
		p.end(syscall.SIGTERM)
		if !p.ProcessState.Success() {
			t.Errorf("%s ended with %v", p.Args, p.ProcessState)
		}
	}
	if sent := collector.metricsOf("ebb-ledger"); sent != nil {
		t.Errorf("with the SDK disabled, the ledger sent %v", sent)
	}
	logged := false
	for line := range strings.Lines(node.said()) {
		var record struct {
			Trace string `json:"trace_id"`
			Span  string `json:"span_id"`
		}
		must(0, json.Unmarshal([]byte(line), &record))
		logged = logged || (record.Trace == after[4].trace && record.Span == after[4].id)
	}
	if !logged {
		t.Errorf("the agent's log does not name the span %+v", after[4])
	}
}

func TestWrongSettingsOfMonitoringAreRefused(t *testing.T) {
	c := newCluster(t)
	serve := []string{"serve", "billing", "--nats", "nats://" + freeAddress(t)}
	c.with("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=collector:4317").fails(2,
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT is not a URL", serve...)
	c.with("OTEL_EXPORTER_OTLP_ENDPOINT=http://"+freeAddress(t), "OTEL_EXPORTER_OTLP_PROTOCOL=udp").fails(2,
		"expected grpc or http/protobuf", serve...)
	c.fails(2, "expected text or json", append(serve, "--log-format", "xml")...)
}
