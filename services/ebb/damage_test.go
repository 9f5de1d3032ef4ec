package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

const streamsDir = "data/nats/jetstream/$G/streams/"

// acknowledged is what a cluster has said that it has.
type acknowledged struct {
	answers map[string]string // by the command that gave them
	held    string            // a job with a script and a variable
	last    int               // the highest job id
}

// acknowledgeWork gives a cluster some of everything that it must not lose.
func (c *cluster) acknowledgeWork(jobs int) acknowledged {
	c.t.Helper()
	c.ebb("node", "remove", "old") // which has no agent
	c.ebb("invoice", "close", "2026-01")
	c.ebb("destination", "add", "erp", "--url", "http://127.0.0.1:1/secret-path", "--topics", "invoices")
	c.ebb("deliveries", "pause")
	script := c.write("held.sh", "#!/bin/sh\necho \"$WORD\"\n")
	a := acknowledged{
		held: c.ebb("submit", "-q", "--hold", "--budget", "speech", "--chdir", "/", "--env", "WORD=sesame", script),
	}
	var ids []string
	for i := range jobs {
		id := c.ebb("submit", "-q", "--budget", "speech", "--class", "spot", "--chdir", "/", "--", "echo",
			fmt.Sprint("job ", i))
		c.ebb("wait", id)
		c.rated(id)
		ids = append(ids, id)
	}
	c.ebb("invoice", "credit", "1", "--amount", "1.50", "--reason", "an outage")
	a.last, a.answers = must(strconv.Atoi(ids[len(ids)-1])), map[string]string{}
	until := time.Now().UTC().Format(time.RFC3339Nano)
	for _, command := range []string{
		"jobs -o json", "config", "invoice -o json", "invoice show 1 -o json",
		"usage -o json --by attempt --to " + until,
		"logs " + ids[0], "logs " + ids[len(ids)-1],
	} {
		a.answers[command] = c.ebb(strings.Fields(command)...)
	}
	return a
}

// serves checks that the cluster still has everything.
func (c *cluster) serves(a acknowledged) {
	c.t.Helper()
	for command, want := range a.answers {
		var got string
		eventually(c.t, "ebb "+command+" succeeds", func() bool {
			stdout, _, code := c.try(strings.Fields(command)...)
			got = strings.TrimSpace(stdout)
			return code == 0
		})
		if strings.Contains(command, "json") {
			want, got = fmt.Sprint(parseJSON(want)), fmt.Sprint(parseJSON(got))
		}
		if got != want {
			c.t.Errorf("ebb %s differs:\n%s", command, cmp.Diff(want, got))
		}
	}
	if listed := c.ebb("destination", "list"); !strings.Contains(listed, "paused") {
		c.t.Errorf("the destination has lost its secret: %s", listed)
	}
	c.ebb("release", a.held)
	c.ebb("wait", a.held)
	if said := c.ebb("logs", a.held); said != "sesame" {
		c.t.Errorf("the script that waited said %q", said)
	}
	c.ebb("audit", "verify")
}

func parseJSON(text string) (value any) {
	must(0, json.Unmarshal([]byte(text), &value))
	return value
}

// busyCluster returns one that has been stopped with a signal, and what it had acknowledged.
func busyCluster(t *testing.T, signal syscall.Signal) (*cluster, acknowledged) {
	c := newCluster(t)
	c.writePast()
	a := c.start().acknowledgeWork(4)
	c.up.end(signal)
	return c, a
}

// files returns a hash of each file under a directory.
func files(dir string) map[string][32]byte {
	sums := map[string][32]byte{}
	must(0, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			sums[must(filepath.Rel(dir, path))] = sha256.Sum256(must(os.ReadFile(path)))
		}
		return err
	}))
	return sums
}

func flip(path string, at func(content []byte) int) {
	content := must(os.ReadFile(path))
	content[at(content)] ^= 0x55
	must(0, os.WriteFile(path, content, 0o600))
}

func middle(content []byte) int { return len(content) / 2 }

func halve(path string) { must(0, os.Truncate(path, must(os.Stat(path)).Size()/2)) }

var damageReport = regexp.MustCompile(`(?s)the log is damaged: commits? \d+.*ebb restore FILE.*ebb repair`)

// refusesTheLog checks that ebb up reports a damaged log, with the ways out.
func (c *cluster) refusesTheLog(flags ...string) {
	c.t.Helper()
	_, said, code := c.try(append([]string{"up", "--data-dir", "data", "--listen", "127.0.0.1:0", "--fake-gpus", "4"},
		flags...)...)
	if code != 1 || !damageReport.MatchString(said) || announcement.MatchString(said) {
		c.t.Fatalf("ebb up exited with %d, and said: %s", code, said)
	}
}

func (c *cluster) repair(flags ...string) *ebbv1.Repair {
	c.t.Helper()
	return decode[ebbv1.Repair](c.t, c.ebb(append([]string{"repair", "--data-dir", "data", "-o", "json"}, flags...)...))
}

func (c *cluster) givesNewIDs(a acknowledged) {
	c.t.Helper()
	id := c.submit("--budget speech", "true")
	c.ebb("wait", id)
	if must(strconv.Atoi(id)) <= a.last {
		c.t.Errorf("the id %s is used again", id)
	}
	if !strings.Contains(c.ebb("events", "--type", "log_repaired"), "log_repaired") {
		c.t.Error("the log does not record its repair")
	}
}

func TestADamagedLogIsRefusedAndRepairedFromTheLedger(t *testing.T) {
	const block = streamsDir + "EBB_LOG/msgs/1.blk"
	// These are in the middle of the jobs, where the ledger has all that matters.
	inAJob := func(content []byte) int { return bytes.Index(content, []byte("job 1")) }
	cutInAJob := func(path string) { must(0, os.Truncate(path, int64(inAJob(must(os.ReadFile(path)))))) }
	for name, story := range map[string]struct {
		signal syscall.Signal
		damage func(path string)
	}{
		"a changed byte after a kill": {syscall.SIGKILL, func(path string) { flip(path, inAJob) }},
		"a changed byte after a stop": {syscall.SIGTERM, func(path string) { flip(path, inAJob) }},
		"cut short after a kill":      {syscall.SIGKILL, cutInAJob},
	} {
		t.Run(name, func(t *testing.T) {
			c, a := busyCluster(t, story.signal)
			story.damage(c.path(block))
			before := files(c.path("data/nats"))
			c.refusesTheLog()
			if dry := c.repair("--dry-run"); len(dry.GetLostCommits()) != 1 ||
				!maps.Equal(before, files(c.path("data/nats"))) {
				t.Fatalf("the files have changed, or the dry run gives %v", dry)
			}

			report := c.repair()
			if !maps.Equal(before, files(filepath.Join(report.GetKeptIn(), "nats"))) {
				t.Error("the damaged files are not kept whole")
			}
			if len(report.GetJobs())+len(report.GetVanishedJobs())+len(report.GetOtherLosses()) > 0 {
				t.Errorf("the repair lost something: %v", report)
			}
			c.start().serves(a)
			c.givesNewIDs(a)
		})
	}
}

func TestARepairWithoutTheLedgerListsWhatIsLost(t *testing.T) {
	c, a := busyCluster(t, syscall.SIGKILL)
	must(0, os.RemoveAll(c.path("data/clickhouse")))
	flip(c.path(streamsDir+"EBB_LOG/msgs/1.blk"), func(content []byte) int {
		return bytes.Index(content, []byte("job 1"))
	})
	c.refusesTheLog()

	lost := a.last - 2
	if said := c.ebb("repair", "--data-dir", "data"); !regexp.MustCompile(fmt.Sprintf(`%d +admin +lost +0\.000\d+ EUR`,
		lost)).MatchString(said) {
		t.Errorf("the repair said:\n%s", said)
	}
	c.start().fails(2, "there is no job", "job", fmt.Sprint(lost))
	if listed := decode[ebbv1.ListJobsResponse](t, c.ebb("jobs", "-o", "json")).GetJobs(); len(listed) != a.last-1 {
		t.Errorf("%d of the %d jobs are left", len(listed), a.last)
	}
	c.rated(fmt.Sprint(a.last))
	c.givesNewIDs(a)
	c.ebb("audit", "verify")
}

// looksBack checks that the commands which read the whole log manage with gaps in its job ids.
func (c *cluster) looksBack() {
	c.t.Helper()
	jobs := decode[ebbv1.ListJobsResponse](c.t, c.ebb("jobs", "-o", "json")).GetJobs()
	c.ebb("backup", "again.backup")
	c.ebb("audit", "verify", "--file", "again.backup")
	c.ebb("audit", "state", "--file", "again.backup")
	for _, job := range jobs {
		c.ebb("audit", "story", fmt.Sprint(job.GetId()))
	}
	said := c.ebb("audit", "what-if", "--file", "again.backup", "--policy", "fcfs")
	if !strings.Contains(said, fmt.Sprintf("%d jobs", len(jobs))) {
		c.t.Errorf("there are %d jobs, and ebb audit what-if said:\n%s", len(jobs), said)
	}
}

func TestALogThatIsGoneIsNotTakenForANewCluster(t *testing.T) {
	for name, removed := range map[string][]string{
		"its own mark":  {"data/nats"},
		"other streams": {streamsDir + "EBB_LOG", "data/log.mark", "data/clickhouse"},
		"the ledger":    {"data/nats", "data/log.mark"},
	} {
		t.Run(name, func(t *testing.T) {
			c, _ := busyCluster(t, syscall.SIGTERM)
			for _, path := range removed {
				must(0, os.RemoveAll(c.path(path)))
			}
			c.refusesTheLog()
			c.refusesTheLog() // the first refusal has not destroyed the evidence
		})
	}
}

func TestAMissingBlockInTheMiddleIsNoticed(t *testing.T) {
	c := newCluster(t).start()
	large := fmt.Sprintf(`{"command": ["true", %q], "hold": true}`, strings.Repeat("x", 60_000))
	for c.read(streamsDir+"EBB_LOG/msgs/3.blk") == "" {
		if code, body := c.request(http.MethodPost, "/v1/jobs", c.token("admin"), large); code != http.StatusOK {
			t.Fatal(body)
		}
	}
	c.up.end(syscall.SIGTERM)
	must(0, os.Remove(c.path(streamsDir+"EBB_LOG/msgs/2.blk")))
	c.refusesTheLog()

	outside := startNATS(t, c.path("data/nats"))
	c.fails(1, "the log is damaged", "serve", "placement", "--nats", outside.ClientURL())
}

func TestAWriteThatWasNeverAcknowledgedNeedsNoOperator(t *testing.T) {
	c, a := busyCluster(t, syscall.SIGKILL)
	block := c.path(streamsDir + "EBB_LOG/msgs/1.blk")
	content := must(os.ReadFile(block))
	must(0, os.WriteFile(block, append(content, content[:40]...), 0o600))
	c.start().serves(a)
}

func TestAnAgentsReceiptShowsThatTheLogWasLonger(t *testing.T) {
	c := newCluster(t).start()
	c.up.end(syscall.SIGTERM)
	must(0, os.CopyFS(c.path("earlier"), os.DirFS(c.path("data/nats"))))
	c.start().ebb("wait", c.submit("", "true"))
	c.up.end(syscall.SIGTERM)

	must(0,
		errors.Join(os.RemoveAll(c.path("data/nats")), os.RemoveAll(c.path("data/clickhouse")),
			os.Remove(c.path("data/log.mark"))))
	must(0, os.Rename(c.path("earlier"), c.path("data/nats")))
	c.refusesTheLog()
}

func TestAnOutsideNATSThatHasLostCommitsIsRefused(t *testing.T) {
	for name, damage := range map[string]func(block string){
		"cut short":      halve,
		"a changed byte": func(block string) { flip(block, middle) },
		"gone":           func(block string) { must(0, os.RemoveAll(filepath.Dir(filepath.Dir(block)))) },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.writePast()
			must(0, os.Rename(c.path("data/nats"), c.path("outside")))
			outside := startNATS(t, c.path("outside"))
			a := c.start("--nats", outside.ClientURL()).acknowledgeWork(4)
			c.fails(2, "stop them all first", "repair", "--data-dir", "elsewhere", "--nats", outside.ClientURL())
			c.up.end(syscall.SIGTERM)
			outside.Shutdown()
			outside.WaitForShutdown()

			damage(c.path("outside/jetstream/$G/streams/EBB_LOG/msgs/1.blk"))
			url := startNATS(t, c.path("outside")).ClientURL()
			c.fails(1, "the log is damaged", "serve", "placement", "--nats", url) // which has no mark of its own
			c.refusesTheLog("--nats", url)

			if report := c.repair("--nats", url); len(report.GetLostCommits()) == 0 ||
				report.GetNextJob() <= uint64(a.last) {
				t.Errorf("the repair gives %v", report)
			}
			c.start("--nats", url).ebb("audit", "verify")
		})
	}
}

func TestABackupIsCompleteAndTheExportHasNoSecret(t *testing.T) {
	c := newCluster(t)
	c.writePast()
	a := c.start().acknowledgeWork(2)
	c.fails(1, "needs the role admin", "backup", "ebb.backup", "--token",
		c.ebb("token", "create", "--user", "aud", "--role", "auditor"))
	c.ebb("backup", "ebb.backup")
	c.ebb("audit", "export", "ebb.export")
	if mode := must(os.Stat(c.path("ebb.backup"))).Mode(); mode != 0o600 {
		t.Errorf("the backup has the mode %v", mode)
	}
	if export := c.read("ebb.export"); strings.Contains(export, "sesame") || strings.Contains(export, "secret-path") {
		t.Error("the export holds a secret")
	}
	a.last = must(strconv.Atoi(c.submit("--budget speech", "true"))) // which the backup lacks
	c.up.end(syscall.SIGTERM)
	must(0, os.Rename(c.path("data"), c.path("lost")))

	c.write("damaged", strings.Replace(c.read("ebb.backup"), "sesame", "sesamo", 1))
	c.fails(1, "is damaged", "restore", "damaged", "--data-dir", "data")
	c.write("half", c.read("ebb.backup")[:len(c.read("ebb.backup"))/2])
	c.fails(1, "cut short", "restore", "half", "--data-dir", "data")

	c.ebb("restore", "ebb.backup", "--data-dir", "data")
	must(0, os.Rename(c.path("lost/clickhouse"), c.path("data/clickhouse"))) // as a server's would, it has got further
	c.start().serves(a)
	c.givesNewIDs(a)
}

func TestARestoreDoesNotChargeForTheTimeSinceItsBackup(t *testing.T) {
	c := newCluster(t).start()
	id := c.submit("--no-requeue", "until [ -e "+c.path("finish")+" ]; do sleep 0.05; done")
	c.awaitState(id, ebbv1.State_STATE_RUNNING)
	c.ebb("backup", "ebb.backup")
	backedUp := time.Now()
	c.write("finish", "")
	c.ebb("wait", id)
	c.up.end(syscall.SIGTERM)

	restored := time.Now()
	c.ebb("restore", "ebb.backup", "--data-dir", "restored")
	must(0, os.Rename(c.path("data"), c.path("lost")))
	must(0, os.Rename(c.path("restored"), c.path("data")))
	must(0, os.Rename(c.path("lost/agent"), c.path("data/agent")))
	c.start()
	if free := c.job(id).GetAttempts()[0].GetInterrupted().AsDuration(); free < restored.Sub(backedUp) {
		t.Errorf("%v passed between the backup and the restore, and only %v is free", restored.Sub(backedUp), free)
	}
	c.ebb("wait", c.submit("", "true"))
	c.looksBack()
	c.ebb("audit", "verify")
}
