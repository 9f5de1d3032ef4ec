package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery/warehouse"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/natstest"
	"github.com/ebb-scheduler/ebb/services/ledger/engine"
)

func TestNoTokenOrValueOfAVariableIsRecorded(t *testing.T) {
	c := newCluster(t).start("-v")
	value, member := "value"+rand.Text(), c.ebb("token", "create", "--user", "ada")
	wrong := "ebb_" + rand.Text()
	c.env = append(c.env, "API_KEY="+value)

	said := map[string]string{}
	say := func(args ...string) {
		stdout, stderr, _ := c.try(args...)
		said[fmt.Sprint("answer ", len(said), ", of ebb ", args[0])] = stdout + stderr
	}
	c.ebb("wait",
		c.submit("--env API_KEY --env EBB_TOKEN="+member+" --token "+member, `printf %s "$API_KEY $EBB_TOKEN" > seen`))
	if got := c.read("seen"); got != value+" "+member {
		t.Fatalf("the job was given %q", got)
	}
	say("wait", c.ebb("submit", "-q", "--env", "PATH=/"+value, "--no-requeue", "--", "sh", "-c", "exit 1"))
	say("submit", "--env", "API_KEY", "--dry-run", "-o", "json", "--", "true")
	say("submit", "--env", "API_KEY", "--gpus", "999", "--gpu-model", "none", "--", "true")
	say("submit", "--env", value, "--", "true")
	say("submit", "--env", "EBB_RANK="+value, "--", "true")
	say("jobs", "--token", wrong)
	say("token", "revoke", member)
	for _, env := range []string{`{"KEY": "%s"}`, `{"KEY": ["%s"]}`, `{"KEY": %s}`, `"%s"`, `{"%s!": "x"}`} {
		_, said[env] = c.request(http.MethodPost, "/v1/jobs", member,
			fmt.Sprintf(`{"command": ["true"], "env": `+env+`}`, value))
	}
	say("jobs", "-o", "json")
	say("events", "-o", "json")
	c.ebb("audit", "verify") // which waits for the ledger
	c.ebb("audit", "export", "export")
	c.up.end(syscall.SIGTERM)

	records := map[string]string{"the export": c.read("export"), "the ledger": c.dumpLedger()}
	for _, block := range must(filepath.Glob(c.path("data/nats/jetstream/*/streams/EBB_LOG/msgs/*.blk"))) {
		records["the log"] += c.read(must(filepath.Rel(c.home, block)))
	}
	for _, name := range []string{"the log", "the export", "the ledger"} {
		said[name] = records[name]
		if !strings.Contains(records[name], "API_KEY") {
			t.Errorf("%s does not have the variable's name, so the test cannot read it", name)
		}
	}
	said["what ebb up logged"] = c.up.said()
	for where, text := range said {
		for _, secret := range []string{value, member, wrong, c.token("admin"), c.token("node")} {
			if strings.Contains(text, secret) {
				t.Errorf("%s has the secret %s", where, secret)
			}
		}
	}
}

// dumpLedger returns every row of the ledger of a cluster that has stopped, as text.
func (c *cluster) dumpLedger() (dump string) {
	ctx, stop := context.WithCancel(c.t.Context())
	clickHouse := engine.New(c.path("data/clickhouse"), natstest.Logger(c.t))
	var running sync.WaitGroup
	running.Go(func() { clickHouse.Run(ctx) })
	defer running.Wait()
	defer stop()
	clickHouse.Await(ctx)
	ledger := must(warehouse.Open(clickHouse.Options()))
	defer ledger.Close()

	var tables []string
	must(0,
		ledger.Conn.QueryRow(ctx, "SELECT groupArray(name) FROM system.tables WHERE database = currentDatabase()").Scan(&tables))
	for _, table := range tables {
		var rows []string
		named := clickhouse.Context(ctx, clickhouse.WithParameters(clickhouse.Parameters{"table": table}))
		must(0,
			ledger.Conn.QueryRow(named, "SELECT groupArray(formatRow('TSVRaw', *)) FROM {table:Identifier}").Scan(&rows))
		dump += strings.Join(rows, "")
	}
	return dump
}
