package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
)

var newRelease = flag.String("release", "", "keep what this build stores as testdata/releases/`NAME`")

// A record is what a release answered, when it had stored its fixture.
type record struct {
	Head    string
	Answers map[string]json.RawMessage // by route
	// HeldJob has a script and a variable, which only a backup keeps.
	HeldJob string
}

// A fixture is never changed once its release is out. A later release may add fields to an answer,
// but must give all that the record has.
func TestWhatEveryReleaseStoredOpensWhole(t *testing.T) {
	if *newRelease != "" {
		keepRelease(t)
		return
	}
	releases := must(filepath.Glob(filepath.Join(must(os.Getwd()), "testdata/releases/*")))
	if len(releases) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, dir := range releases {
		var kept record
		must(0, json.Unmarshal(must(os.ReadFile(filepath.Join(dir, "record.json"))), &kept))
		t.Run(filepath.Base(dir)+"/data directory", func(t *testing.T) {
			c := newCluster(t)
			c.tar("-xzf", filepath.Join(dir, "data.tar.gz"))
			c.start().answersAs(kept)
			if strings.Contains(c.up.said(), "the ledger is not being written") {
				t.Errorf("the ledger did not open as it was: %s", c.up.said())
			}
		})
		t.Run(filepath.Base(dir)+"/export", func(t *testing.T) {
			c := newCluster(t)
			c.ebb("audit", "restore", filepath.Join(dir, "export"), "--data-dir", "data", "--head", kept.Head)
			c.nameTheAgent()
			c.start().answersAs(kept)
		})
		if kept.HeldJob == "" {
			continue // the release had no backups
		}
		t.Run(filepath.Base(dir)+"/backup", func(t *testing.T) {
			c := newCluster(t)
			c.ebb("restore", filepath.Join(dir, "backup"), "--data-dir", "data", "--head", kept.Head)
			c.nameTheAgent()
			c.start().answersAs(kept)
			c.ebb("release", kept.HeldJob)
			c.ebb("wait", kept.HeldJob)
			if said := c.ebb("logs", kept.HeldJob); said != "sesame" {
				t.Errorf("the script that waited said %q", said)
			}
		})
	}
}

// nameTheAgent makes this machine the node that the fixtures know.
func (c *cluster) nameTheAgent() {
	must(0, os.MkdirAll(c.path("data/agent"), 0o700))
	c.write("data/agent/identity.json", `{"AgentID": "fixture", "Node": "n1"}`)
}

func (c *cluster) tar(args ...string) {
	if said, err := exec.CommandContext(c.t.Context(), "tar", append([]string{"-C", c.home}, args...)...).CombinedOutput(); err != nil {
		c.t.Fatalf("tar: %v: %s", err, said)
	}
}

func (c *cluster) answer(route string) (body string) {
	eventually(c.t, route+" is answered", func() bool {
		var code int
		code, body = c.request(http.MethodGet, route, c.token("admin"), "")
		return code != http.StatusServiceUnavailable
	})
	return body
}

func (c *cluster) answersAs(kept record) {
	for route, answer := range kept.Answers {
		var then, now any
		must(0, json.Unmarshal(answer, &then))
		must(0, json.Unmarshal([]byte(c.answer(route)), &now))
		if lost := missing(then, now); lost != "" {
			c.t.Errorf("%s: %s", route, lost)
		}
	}
	c.ebb("audit", "verify", "--head", kept.Head)
	c.ebb("wait", c.submit("--budget speech", "true"))
}

// missing describes the first thing in one JSON value that another lacks.
func missing(then, now any) string {
	switch then := then.(type) {
	case map[string]any:
		fields, _ := now.(map[string]any)
		for name, value := range then {
			if lost := missing(value, fields[name]); lost != "" {
				return "." + name + lost
			}
		}
	case []any:
		items, _ := now.([]any)
		if len(items) != len(then) {
			return fmt.Sprintf(" has %d items, and had %d", len(items), len(then))
		}
		for i, item := range then {
			if lost := missing(item, items[i]); lost != "" {
				return fmt.Sprintf("[%d]%s", i, lost)
			}
		}
	default:
		if then != now {
			return fmt.Sprintf(" is %v, and was %v", now, then)
		}
	}
	return ""
}

func keepRelease(t *testing.T) {
	dir := filepath.Join(must(os.Getwd()), "testdata/releases", *newRelease)
	must(0, os.MkdirAll(dir, 0o755))
	c := newCluster(t)
	c.writePast()
	c.nameTheAgent()
	c.start().storeABitOfEverything()
	c.storeAWorkload()
	c.storeARepair()

	kept := record{Answers: map[string]json.RawMessage{}}
	script := c.write("held.sh", "#!/bin/sh\necho \"$WORD\"\n")
	kept.HeldJob = c.ebb("submit", "-q", "--hold", "--budget", "speech", "--chdir", "/", "--env", "WORD=sesame", script)
	for _, route := range []string{
		"/v1/jobs", "/v1/invoices", "/v1/invoices/1", "/v1/invoices/2", "/v1/invoices/3", "/v1/invoices/2/charges",
		"/v1/usage?end_time=" + time.Now().UTC().Format(time.RFC3339Nano),
	} {
		kept.Answers[route] = json.RawMessage(c.answer(route))
	}
	kept.Head = codec.FormatHead(decode[ebbv1.Head](t,
		c.ebb("audit", "export", filepath.Join(dir, "export"), "-o", "json")))
	c.ebb("backup", filepath.Join(dir, "backup"))
	c.ebb("audit", "verify")
	c.up.end(syscall.SIGTERM)
	c.tar("--exclude=*.token", "--exclude=*.xml", "--exclude=*.yaml", "--owner=0", "--group=0", "-czf",
		filepath.Join(dir, "data.tar.gz"), "data")
	must(0,
		os.WriteFile(filepath.Join(dir, "record.json"), append(must(json.MarshalIndent(kept, "", " ")), '\n'), 0o644))
}

func (c *cluster) storeABitOfEverything() {
	c.ebb("token", "revoke", decode[ebbv1.Token](c.t, c.ebb("token", "create", "--user", "ada", "-o", "json")).GetId())
	c.ebb("node", "drain", "old", "--reason", "retired")
	c.ebb("reservation", "create", "course", "--budget", "speech", "--gpus", "2", "--duration", "1h")
	c.ebb("wait", c.ebb("submit", "-q", "--chdir", "/", "--budget", "speech", "--reservation", "course", "--", "true"))
	c.ebb("reservation", "delete", "course")
	spot := c.ebb("submit", "-q", "--chdir", "/", "--budget", "speech", "--class", "spot", "--gpus", "4", "--", "sleep",
		"60")
	c.awaitState(spot, ebbv1.State_STATE_RUNNING)
	hp := c.ebb("submit", "-q", "--chdir", "/", "--budget", "vision", "--class", "hp", "--gpus", "4", "--", "echo",
		"hello")
	c.ebb("wait", hp)
	c.ebb("cancel", spot)
	c.awaitState(spot, ebbv1.State_STATE_CANCELLED)
	c.rated(spot)
	c.ebb("invoice", "close", "2026-01")
	c.ebb("invoice", "credit", "1", "--amount", "1.50", "--reason", "an outage")
	c.ebb("invoice", "close", "2026-02")
	c.write("past.csv",
		"job_name,organization,gpu_model,cpu_request,gpu_request,worker_num,submit_time,duration,job_type\n"+
			"a,vision,,1,2,1,0,3600,HP\nb,speech,,1,1,1,7200,600,HP\n")
	c.ebb("import", "demand", "past.csv", "--pool", "FAKE", "--start",
		time.Now().AddDate(0, 0, -2).Format(time.DateOnly))
}

// storeARepair leaves a log that has been restored from a backup, and has a gap in its job ids.
func (c *cluster) storeARepair() {
	c.ebb("node", "remove", "old")
	c.ebb("backup", "earlier.backup")
	c.up.end(syscall.SIGTERM)
	must(0, os.RemoveAll(c.path("data")))
	c.ebb("restore", "earlier.backup", "--data-dir", "data")
	c.nameTheAgent()
	c.start()
}
