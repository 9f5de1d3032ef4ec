package main

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/ebb-scheduler/ebb/services/ebb/internal/serve"
)

// collectTraces stands in for the collector. It judges once every process has stopped, and so sent what it had.
func (s *stack) collectTraces() {
	var batches atomic.Int64
	collector := &http.Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		batches.Add(1)
		if r.URL.Path != "/v1/traces" {
			s.t.Errorf("the collector was sent %s, for which it has no pipeline", r.URL.Path)
		}
	})}
	go collector.Serve(must(new(net.ListenConfig).Listen(s.t.Context(), "tcp", s.loopback("collector", "4318")))) //nolint:errcheck // it ends with Close
	s.t.Cleanup(func() {
		must(0, collector.Close())
		if batches.Load() == 0 {
			s.t.Error("no trace reached the collector")
		}
	})
}

func TestComposeRunsAJobThroughToItsCharge(t *testing.T) {
	if _, err := exec.LookPath("wget"); err != nil && os.Getenv("CI") == "" {
		t.Skip("the health checks need wget")
	}
	s := newStack(newCluster(t))
	s.collectTraces()
	s.start("clickhouse")
	for name, service := range s.services {
		if slices.Contains(service.Command, "serve") {
			s.start(name)
		}
	}
	s.start("node-1", "node-2")
	for name := range s.started {
		if s.services[name].Healthcheck.Test != nil {
			s.await(name, "service_healthy")
		}
	}

	// The one-shot services run again at each docker compose up.
	secrets := func() string { return s.read("volumes/secrets/nats.conf") + s.read("volumes/node-1/node.token") }
	before := secrets()
	for _, name := range []string{"secrets", "node-1-token"} {
		s.started[name][0].start()
		s.await(name, "service_completed_successfully")
	}
	if secrets() != before {
		t.Error("a second start replaced a secret")
	}

	s.env = s.started["gateway-1"][0].command("ebb").Env
	s.url = "http://" + s.loopback("gateway-2", "7433")
	must(0, os.Symlink("volumes/admin", s.path("data")))
	s.fails(2, "NATS refuses this client", "serve", "placement", "--monitor=", "--nats-password-file",
		s.write("guess", "sesame"))

	id := s.submit("--class hp --workers 2 --gpus-per-worker 8", "echo on $EBB_NODE")
	s.ebb("wait", id)
	if output := s.ebb("logs", "--worker=0", id) + s.ebb("logs", "--worker=1", id); !strings.Contains(output,
		"on node-1") || !strings.Contains(output, "on node-2") {
		t.Errorf("the gang wrote %q", output)
	}
	id = s.submit("--class spot --gpus 1", "sleep 1")
	s.ebb("wait", id)
	if charge := s.rated(id)[0].GetChargeMicros(); charge <= 0 {
		t.Errorf("the spot job was charged %d", charge)
	}
	eventually(t, "the ledger has the job", func() bool {
		return strings.Contains(s.ebb("usage", "--by", "class"), "spot")
	})
	s.ebb("audit", "verify")
}

func TestComposeIsWholeAndKeepsToItsMachine(t *testing.T) {
	var prometheus struct {
		Jobs []struct {
			DNS []struct{ Names []string } `yaml:"dns_sd_configs"`
		} `yaml:"scrape_configs"`
	}
	must(0, yaml.Unmarshal(must(os.ReadFile(filepath.Join(checkout, "deploy/prometheus/prometheus.yml"))), &prometheus))
	pinned, processes := regexp.MustCompile(`:v?\d+\.\d+\.\d+`), map[string]int{}
	for name, service := range readCompose() {
		if !service.isEbb() && !pinned.MatchString(service.Image) {
			t.Errorf("%s has the image %s, which names no one release", name, service.Image)
		}
		for _, port := range service.Ports {
			if !strings.HasPrefix(port, "127.0.0.1:") {
				t.Errorf("%s publishes %s beyond loopback", name, port)
			}
		}
		for _, volume := range service.Volumes {
			source, _, _ := strings.Cut(volume, ":")
			if _, err := os.Stat(filepath.Join(checkout, source)); err != nil && strings.HasPrefix(source, "./") {
				t.Errorf("%s mounts what is missing: %v", name, err)
			}
		}
		if service.isEbb() && service.Entrypoint == nil {
			if !slices.Contains(prometheus.Jobs[0].DNS[0].Names, name) {
				t.Errorf("Prometheus does not scrape %s", name)
			}
			processes[service.Command[1]] += service.Deploy.Replicas
		}
	}
	for _, service := range serve.Services {
		if n := processes[string(service)]; n != 2 {
			t.Errorf("%s has %d processes, expected 2", service, n)
		}
	}
}
