package main

import (
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/nats/localnats"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/natstest"
)

// fails runs a command that must end with an exit code, and say something.
func (c *cluster) fails(code int, want string, args ...string) {
	c.t.Helper()
	if stdout, stderr, got := c.try(args...); got != code || !strings.Contains(stdout+stderr, want) {
		c.t.Errorf("ebb %s exited with %d and said %q, want %d and %q",
			strings.Join(args, " "), got, stdout+stderr, code, want)
	}
}

func TestARestoreAndARebuildGiveTheSameState(t *testing.T) {
	c := newCluster(t)
	c.start("--config", c.write("cluster.yaml", "nodes: {lease: 3s}\njobs: {launch_tries: 1}\n"))
	member := c.ebb("token", "create", "--user", "ada")
	done := c.submit("--gpus 2", "echo hello")
	c.ebb("wait", done)
	c.rated(done)
	until := time.Now().UTC().Format(time.RFC3339Nano)
	state := func() []string {
		_, usage := c.request(http.MethodGet, "/v1/usage?end_time="+until, c.token("admin"), "")
		return []string{c.ebb("job", done, "-o", "json"), c.ebb("config"), usage}
	}
	before := state()
	if !strings.Contains(before[2], "gpu_hours") {
		t.Fatalf("there is no usage to compare: %s", before[2])
	}
	running := c.submit("--notice 1s", `[ "$EBB_ATTEMPT" != 1 ] || await never`)
	c.awaitState(running, ebbv1.State_STATE_RUNNING)
	withVariables := c.submit("--notice 1s --env KEY=value", `[ "$EBB_ATTEMPT" != 1 ] || await never`)
	c.awaitState(withVariables, ebbv1.State_STATE_RUNNING)

	c.ebb("audit", "rebuild-ledger")
	if diff := cmp.Diff(before, state()); diff != "" {
		t.Errorf("the rebuild changed the state:\n%s", diff)
	}
	if v := decode[ebbv1.Verification](t, c.ebb("audit", "verify", "-o", "json")); !v.GetSound() ||
		v.GetLedger().GetRows() == 0 {
		t.Errorf("the cluster gives %v", v)
	}
	head := codec.FormatHead(decode[ebbv1.Head](t, c.ebb("audit", "export", "backup", "-o", "json")))
	c.fails(1, "needs the role admin", "audit", "export", "backup", "--token", member) // which must leave the file as it is
	c.fails(1, "needs the role admin", "audit", "verify", "--token", member)
	c.fails(1, "needs the role admin", "audit", "rebuild-ledger", "--token", member)
	c.up.end(syscall.SIGTERM)

	if said := c.ebb("audit", "verify", "--file", "backup", "--head", head); !strings.Contains(said,
		"agrees with 1 kept head") || !strings.Contains(said, head) {
		t.Errorf("verify says %s", said)
	}
	c.fails(2, "64 hexadecimal digits", "audit", "verify", "--file", "backup", "--head", "7")
	c.fails(1, "before the kept head", "audit", "verify", "--file", "backup", "--head", "9"+head)
	c.fails(2, "only into an empty installation", "audit", "restore", "backup", "--data-dir", "data")
	must(0, os.Rename(c.path("data"), c.path("lost")))
	c.write("half", c.read("backup")[:len(c.read("backup"))/2])
	c.fails(1, "cut short", "audit", "restore", "half", "--data-dir", "data")
	interrupted := must(localnats.Start(c.path("data/nats"), natstest.Logger(t)))
	if err := events.Restore(t.Context(), interrupted.Conn, 1, strings.NewReader(c.read("half"))); err == nil {
		t.Error("half a file was restored")
	}
	interrupted.Stop()
	c.fails(1, "restore that has not finished", "up", "--data-dir", "data", "--listen", "127.0.0.1:0")
	c.ebb("audit", "restore", "backup", "--data-dir", "data", "--head", head)
	c.fails(2, "NATS holds the stream EBB_LOG", "audit", "restore", "backup", "--data-dir", "data")

	c.start()
	if code, body := c.request(http.MethodGet, "/v1/nodes", member, ""); code != http.StatusOK {
		t.Errorf("a token from before gets %d: %s", code, body)
	}
	c.ebb("wait", running)
	if attempts := c.rated(running); len(attempts) != 2 || attempts[0].GetOutcome() != ebbv1.Outcome_OUTCOME_NODE_LOST {
		t.Errorf("the job that was running has the attempts %v", attempts)
	}
	c.try("wait", withVariables)
	if c.job(withVariables).GetState() != ebbv1.State_STATE_FAILED ||
		!strings.Contains(c.job(withVariables).GetReason(), "variables") {
		t.Errorf("the job whose variables were not in the export is %v", c.job(withVariables))
	}
	if diff := cmp.Diff(before, state()); diff != "" {
		t.Errorf("the restore changed the state:\n%s", diff)
	}
	c.ebb("audit", "verify", "--head", head)
}

// listeningNATS runs a server until the test ends, and returns its URL.
func listeningNATS(t *testing.T) string { return startNATS(t, t.TempDir()).ClientURL() }

func startNATS(t *testing.T, dir string) *server.Server {
	nats := must(server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: dir,
		MaxPayload: events.MaxCommitSize,
	}))
	nats.Start()
	t.Cleanup(func() { nats.Shutdown(); nats.WaitForShutdown() })
	if !nats.ReadyForConnections(patience) {
		t.Fatal("NATS did not start")
	}
	return nats
}

func TestALogIsRestoredIntoANATSServer(t *testing.T) {
	c := newCluster(t)
	url := listeningNATS(t)
	c.write("backup", string(must(io.ReadAll(busyLog(3).export()))))
	restored := decode[ebbv1.Verification](t, c.ebb("audit", "restore", "backup", "--nats", url, "-o", "json"))
	c.fails(2, "only into an empty installation", "audit", "restore", "backup", "--nats", url)
	c.start("--nats", url).ebb("audit", "verify", "--head", codec.FormatHead(restored.GetHeads()[0]))
	if state := c.job("3").GetState(); state != ebbv1.State_STATE_SUCCEEDED {
		t.Errorf("the last job of the export is %v", state)
	}
}
