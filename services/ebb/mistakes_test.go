package main

import (
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

func TestAFileWithOneSettingRemovesNothingUnasked(t *testing.T) {
	c := newCluster(t)
	c.writePast()
	c.start().ebb("node", "remove", "old") // which has no agent
	charge := func() {
		id := c.submit("--budget speech --class spot", "true")
		c.ebb("wait", id)
		c.rated(id)
	}
	charge()
	before, small := c.ebb("config"), c.write("small.yaml", "jobs: {notice: 1m}\n")
	c.fails(2, "would remove budget vision, budget vision/robots, budget speech, the price of spot, the price of hp",
		"apply", "-f", small)
	c.fails(0, "--prune", "apply", "-f", small, "--dry-run")
	if now := c.ebb("config"); now != before {
		t.Fatalf("the config is now:\n%s", now)
	}

	c.ebb("apply", "-f", small, "--prune")
	c.fails(2, "there is no revision 9", "config", "--revision", "9")
	earlier := c.ebb("config", "--revision", "2")
	if earlier != before {
		t.Errorf("revision 2 is:\n%s", earlier)
	}
	c.ebb("apply", "-f", c.write("earlier.yaml", earlier))
	charge()
	month := time.Now().In(must(time.LoadLocation("Europe/Berlin"))).Format("2006-01")
	if drafts := decode[ebbv1.ListInvoicesResponse](t, c.ebb("invoice", "--month", month, "-o", "json")).GetInvoices(); len(drafts) != 1 {
		t.Errorf("the organization that came back has the drafts %v", drafts)
	}
	c.fails(1, "whole config", "config", "--revision", "2", "--token", c.ebb("token", "create", "--user", "eve"))
	c.stopAndAudit()
}

func TestARestartUndoesNoApply(t *testing.T) {
	c := newCluster(t)
	config := c.write("cluster.yaml", "budgets: [{name: a}]")
	c.start("--config", config).ebb("apply", "-f", c.write("later.yaml", "budgets: [{name: a}, {name: later}]"))
	c.up.end(syscall.SIGTERM)
	if inForce := c.start("--config", config).ebb("config"); !strings.Contains(inForce, "later") {
		t.Errorf("after a restart the config is:\n%s", inForce)
	}
	c.up.end(syscall.SIGTERM)
	c.write("cluster.yaml", "budgets: [{name: a, share: 2}]")
	c.fails(2, "would remove budget later", "up", "--data-dir", "data", "--listen", "127.0.0.1:0", "--config", config)
}

func TestADeadNodeIsDeclaredLostAndRemoved(t *testing.T) {
	c := newCluster(t).start()
	flags := append(asOurselves(), "--fake-gpus", "8")
	agent := c.joinFar(flags...)
	id := c.submit("--gpus-per-worker 8", `[ "$EBB_ATTEMPT" != 1 ] || await dead`)
	c.awaitState(id, ebbv1.State_STATE_RUNNING)
	c.fails(2, "still runs job "+id, "node", "remove", "far")
	agent.end(syscall.SIGKILL)
	c.write("dead", "")

	c.fails(1, "needs the role admin", "node", "lost", "far", "--token", c.ebb("token", "create", "--user", "eve"))
	c.ebb("node", "lost", "far")
	if job := c.job(id); job.GetState() != ebbv1.State_STATE_QUEUED ||
		job.GetAttempts()[0].GetOutcome() != ebbv1.Outcome_OUTCOME_NODE_LOST {
		t.Errorf("the job is %v", job)
	}
	c.ebb("node", "remove", "far")
	c.fails(2, "there is no node", "node", "far")

	// It can be added again, and if it is removed while its agent runs, it stays away.
	agent = c.joinFar(flags...)
	c.ebb("wait", id)
	c.ebb("node", "remove", "far")
	<-agent.done
	if !strings.Contains(agent.said(), "has been removed") || strings.Contains(c.ebb("nodes"), "far") {
		t.Errorf("the agent said %q, and the nodes are:\n%s", agent.said(), c.ebb("nodes"))
	}
	c.ebb("metrics")
	c.stopAndAudit()
}

func TestAChangeOfMemoryStopsNoJobThatFits(t *testing.T) {
	c := newCluster(t).start("--reserve-memory", "1G")
	id := c.submit("--gpus 4", "await finish")
	c.awaitState(id, ebbv1.State_STATE_RUNNING)
	c.up.end(syscall.SIGTERM)
	c.start("--reserve-memory", "2G").write("finish", "")
	c.ebb("wait", id)
	if len(c.job(id).GetAttempts()) != 1 || !strings.Contains(c.ebb("events"), "node_resized") {
		t.Errorf("the job is %v", c.job(id))
	}
	c.stopAndAudit()
}

func TestALaterDrainShortensANotice(t *testing.T) {
	c := newCluster(t).start()
	id := c.submit("--class unallocated --notice 10m --no-requeue", `trap 'touch told' TERM; touch ready; await never`)
	node := decode[ebbv1.ListNodesResponse](t, c.ebb("nodes", "-o", "json")).GetNodes()[0].GetName()
	exists := func(name string) func() bool {
		return func() bool { _, err := os.Stat(c.path(name)); return err == nil }
	}
	eventually(t, "the job handles its signal", exists("ready"))
	c.ebb("node", "drain", node)
	eventually(t, "it has its notice", exists("told"))
	c.ebb("node", "drain", node, "--deadline", "1s")
	c.awaitState(id, ebbv1.State_STATE_FAILED)
	c.stopAndAudit()
}

func TestACommitFromAFastClockEndsNoLeaseOrGuarantee(t *testing.T) {
	c := newCluster(t)
	url := listeningNATS(t)
	c.start("--nats", url)
	borrower := c.submit("--class spot --gpus 4 --time 5m", "await finish")
	c.awaitState(borrower, ebbv1.State_STATE_RUNNING)
	next := c.submit("--gpus 4", "true")

	conn := must(nats.Connect(url))
	defer conn.Close()
	must(must(events.Open(t.Context(), conn)).Lead(t.Context(), "fast-clock", time.Now().Add(90*time.Minute),
		events.Mark{}))
	eventually(t, "the skew is reported", func() bool { return strings.Contains(c.up.said(), "writer=fast-clock") })
	c.ebb("why", next) // which has placement take a step
	c.write("finish", "")
	c.ebb("wait", next)
	attempts := c.rated(borrower)
	if len(attempts) != 1 || attempts[0].GetOutcome() != ebbv1.Outcome_OUTCOME_SUCCEEDED ||
		attempts[0].GetChargeMicros() > 4*600_000/30 {
		t.Errorf("the job has the attempts %v, want one that succeeded and is charged for under two minutes", attempts)
	}
	if events := c.ebb("events"); strings.Contains(events, "node_withdrawn") || strings.Contains(events, "node_lost") {
		t.Errorf("a node was given up:\n%s", events)
	}
	c.ebb("audit", "verify")
}

func TestWhatIsLeftOfAnAdminTokenIsNotGranted(t *testing.T) {
	c := newCluster(t).start()
	c.up.end(syscall.SIGTERM)
	c.write("data/admin.token", "ebb_A")
	if code, _ := c.start().request(http.MethodGet, "/v1/identity", "ebb_A", ""); code != http.StatusUnauthorized {
		t.Errorf("five characters of a token get %d", code)
	}
	c.ebb("whoami")
}
