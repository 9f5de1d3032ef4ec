package main

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// awkwardValues are tried in every place that takes a value, whatever its type.
var awkwardValues = []string{
	"\xff", "\x00", "-1", "0", "4294967295", "9223372036854775807", "18446744073709551615", "1e400", "NaN",
	"0000-01", "9999-12", "0001-01-01", "9999-12-31", "1.4294967295", "1.1.4294967295",
	"0001-01-01T00:00:00Z", "0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59Z", "9999-12-31T23:59:59-12:00",
	"315576000000s", "-315576000000s", "9223372036s",
}

// startWithAJob starts a cluster in which job 1 has ended, and whose ledger answers.
func startWithAJob(t *testing.T) *cluster {
	c := newCluster(t)
	const config = twoTeams + "calendar: {time_zone: Etc/GMT+12}\n"
	c.start("--config", c.write("cluster.yaml", config))
	c.ebb("wait", c.submit("--budget vision --gpus 1", "echo hello"))
	eventually(t, "the ledger is up", func() bool {
		code, _ := c.request(http.MethodGet, "/v1/usage", c.token("admin"), "")
		return code == http.StatusOK
	})
	return c
}

func TestNoRESTRequestGivesAServerError(t *testing.T) {
	c := startWithAJob(t)
	try := func(verb, path, body string) {
		code, answer := c.request(verb, path, c.token("admin"), body)
		if code >= http.StatusInternalServerError {
			t.Errorf("%s %s %s: %d %.200s", verb, path, body, code, answer)
		}
	}
	for method, routes := range restBindings() {
		if method.Name() == "RebuildLedger" { // it takes no input, and makes the ledger unavailable
			continue
		}
		described := must(protoregistry.GlobalFiles.FindDescriptorByName(method))
		fields := described.(protoreflect.MethodDescriptor).Input().Fields()
		for _, route := range routes {
			path := placeholder.ReplaceAllString(strings.ReplaceAll(route.path, "{organization}", "vision"), "1")
			for _, value := range awkwardValues {
				if path != route.path {
					try(route.verb, placeholder.ReplaceAllLiteralString(route.path, url.PathEscape(value)), "")
				}
				for i := range fields.Len() {
					name := fields.Get(i).TextName()
					switch {
					case name == "follow":
					case route.verb == http.MethodGet || route.verb == http.MethodDelete:
						try(route.verb, path+"?"+name+"="+url.QueryEscape(value), "")
					case method.Name() == "SubmitJob":
						try(route.verb, path, fmt.Sprintf(`{"dry_run":true,"command":["true"],%q:"%s"}`, name, value))
					default:
						try(route.verb, path, fmt.Sprintf(`{%q:"%s"}`, name, value))
					}
				}
			}
		}
	}
	for _, path := range []string{"/v1/jobs/%ff", "/v1/jobs?name=%ff", "/v1/usage?month=9999-12"} {
		if code, body := c.request(http.MethodGet, path, c.token("admin"), ""); code != http.StatusBadRequest {
			t.Errorf("%s: %d %s", path, code, body)
		}
	}
}

func TestNoConsoleAddressGivesAServerError(t *testing.T) {
	c := startWithAJob(t)
	admin := c.visitorWith(c.token("admin"))
	for address := range strings.FieldsSeq(`
		$ ?pool=$ ?find=$ ?show=$ ?order=$ ?page=$ nodes/$ assets/$ spot?pool=$ spot?since=$ spot?guarantee=$
		budgets?pool=$ budgets?find=$ jobs?find=$ jobs?state=$ jobs?user=$ jobs?budget=$ jobs?node=$ jobs?page=$
		jobs/$ jobs/$/story jobs/1?attempt=$ jobs/1?worker=$ invoices?month=$ invoices?organization=$ invoices/$
		invoices/draft?organization=vision&month=$ invoices/draft?organization=vision&currency=$
		events?topic=$ events?job=$ events?budget=$ events?node=$ events?until=$ events?page=$`) {
		for _, value := range awkwardValues {
			path := "/console/" + strings.ReplaceAll(address, "$", url.QueryEscape(value))
			code, body := admin.send(http.MethodGet, path, nil)
			if code >= http.StatusInternalServerError || !utf8.ValidString(body) {
				t.Errorf("%s: %d %s", path, code, body)
			}
		}
	}
}

func TestAJobFileThatRepeatsAnAliasIsRefused(t *testing.T) {
	c := newCluster(t).start()
	c.write("job.yaml",
		"name: [&x "+strings.Repeat("x", 10_000)+strings.Repeat(", *x", 10_000)+"]\ncommand: nvidia-smi\n")
	_, complaint, code := c.try("submit", "-f", "job.yaml")
	if code != 2 || !strings.Contains(complaint, "more than 16 MiB") {
		t.Errorf("exit code %d: %.300s", code, complaint)
	}
}

// showsNoControlCharacters runs a command that may fail, and checks all that it prints.
func (c *cluster) showsNoControlCharacters(args ...string) {
	c.t.Helper()
	stdout, stderr, _ := c.try(args...)
	text := stdout + stderr
	if !utf8.ValidString(text) ||
		strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
		c.t.Errorf("ebb %q printed %.2000q", args, text)
	}
}

// clearScreen has both the 7-bit and the 8-bit form of an escape sequence.
const clearScreen = "\x1b[2J\u009b2J"

func TestCommandsPrintNoControlCharacters(t *testing.T) {
	c := startWithAJob(t)
	c.write("key.yaml", `"\e[2J\x9b2J": 1`)
	c.write("env.yaml", `env: {"\e[2J": [1]}`)
	c.write(clearScreen, "wrong: 1")
	for _, args := range [][]string{
		{"apply", "-f", "key.yaml"},
		{"submit", "-f", "key.yaml"},
		{"submit", "-f", "env.yaml"},
		{"apply", "-f", clearScreen},
		{"apply", "-f", "missing\x9b"},
		{"--" + clearScreen},
		{"jobs", "--state", clearScreen},
		{"job", clearScreen},
		{"whoami", "--server", clearScreen},
		{"destination", "remove", clearScreen},
	} {
		c.showsNoControlCharacters(args...)
	}

	id := c.ebb("submit", "-q", "--budget", "vision", "--hold", "--", clearScreen)
	node := c.job("1").GetAttempts()[0].GetWorkers()[0].GetNode()
	c.showsNoControlCharacters("apply", "-f", "cluster.yaml", "--reason", clearScreen)
	c.showsNoControlCharacters("release", id)
	c.showsNoControlCharacters("node", "drain", node, "--reason", clearScreen)
	for _, args := range [][]string{
		{"jobs"},
		{"job", id},
		{"why", id},
		{"audit", "story", id},
		{"audit", "state"},
		{"events"},
		{"nodes"},
		{"node", node},
		{"config"},
	} {
		c.showsNoControlCharacters(args...)
		c.showsNoControlCharacters(append(args, "-o", "json")...)
	}
}
