package main

import (
	"fmt"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/protobuf/proto"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/roottest"
)

// asOurselves are the flags with which an agent runs every job as the tests' own user.
func asOurselves() []string {
	return []string{"--default-user", must(user.Current()).Username, "--allow-root"}
}

// joinFar starts an agent for the node far, with the label node=far, and waits until it is heard.
func (c *cluster) joinFar(flags ...string) *daemon {
	c.t.Helper()
	token := c.write("far.token", c.ebb("token", "create", "--node", "far"))
	agent := c.spawn(append([]string{
		"agent", "--name", "far", "--label", "node=far", "--data-dir", c.path("far"), "--token-file", token,
	}, flags...)...)
	eventually(c.t, "the node joins", func() bool { return strings.Contains(agent.said(), "has joined") })
	return agent
}

func (c *cluster) farEnforces(limit string) bool {
	return regexp.MustCompile(`Enforces .*` + limit).MatchString(c.ebb("node", "far"))
}

func TestARestartedAgentAdoptsItsJobs(t *testing.T) {
	c := newCluster(t).start()
	flags := append(asOurselves(), "--fake-gpus", "8")
	agent := c.joinFar(flags...)
	first := c.submit("--gpus 4 --node-label node=far",
		`echo $$ >> first; echo before; await finish; echo after; exit 7`)
	c.pid("first")
	c.awaitState(first, ebbv1.State_STATE_RUNNING)
	agent.end(syscall.SIGKILL)
	c.joinFar(flags...)

	whole := c.submit("--gpus-per-worker 8", `! kill -0 $(cat first)`)
	beside := c.submit("--gpus 4 --node-label node=far --class hp", `echo $CUDA_VISIBLE_DEVICES`)
	c.ebb("wait", beside)
	if c.ebb("logs", beside) != "4,5,6,7" || len(c.job(whole).GetAttempts()) != 0 {
		t.Errorf("beside the adopted job, one got the GPUs %s, and one that needs all is %v",
			c.ebb("logs", beside), c.job(whole))
	}
	c.write("finish", "")
	c.ebb("wait", whole)
	if job := c.job(first); job.GetExitCode() != 7 || len(job.GetAttempts()) != 1 ||
		c.ebb("logs", first) != "before\nafter" {
		t.Errorf("the adopted job wrote %q, and is %v", c.ebb("logs", first), job)
	}
	c.stopAndAudit()
}

func TestACutOffNodeFreezesItsWorkBeforeThatStartsElsewhere(t *testing.T) {
	c := newCluster(t)
	c.start("--config", c.write("cluster.yaml", "nodes: {lease: 5s}\njobs: {notice: 0s}"))
	flags := append(asOurselves(), "--fake-gpus", "2")
	agent := c.joinFar(flags...)

	gang := c.submit("--gpus 6", `echo "$EBB_RANK of $EBB_WORKERS on $CUDA_VISIBLE_DEVICES"`)
	c.ebb("wait", gang)
	if got := slices.Sorted(strings.Lines(c.ebb("logs", gang) + "\n")); strings.Join(got, "") != "0 of 3 on 0,1\n1 of 3 on 0,1\n2 of 3 on 2,3\n" {
		t.Errorf("the gang wrote %q", got)
	}

	// No lease freezes this one, so it is still there when the node returns.
	stayer := c.submit("--gpus 1 --no-requeue --node-label node=far", `echo $$ > stayer; await never`)
	c.awaitState(stayer, ebbv1.State_STATE_RUNNING)
	job := c.submit("--gpus 1", `if [ $EBB_NODE = far ]; then
		echo $$ > first; while [ -e data ]; do echo >> ticks; sleep 0.05; done
	else cp ticks before; sleep 0.5; cmp ticks before; fi`)
	c.pid("first")
	c.awaitState(job, ebbv1.State_STATE_RUNNING)
	next := c.submit("--gpus 2 --node-label node=far",
		`! kill -0 $(cat stayer) && ! kill -0 $(cat first) && cmp ticks before`)
	agent.end(syscall.SIGKILL)
	c.ebb("wait", job)
	if attempts := c.rated(job); len(attempts) != 2 || attempts[0].GetOutcome() != ebbv1.Outcome_OUTCOME_NODE_LOST {
		t.Errorf("the attempts are %v", attempts)
	}
	c.rated(stayer)
	before := map[string]*ebbv1.Job{job: c.job(job), stayer: c.job(stayer)}
	if err := syscall.Kill(c.pid("stayer"), 0); err != nil {
		t.Errorf("the job that is not to be requeued did not run on: %v", err)
	}

	c.joinFar(flags...)
	c.ebb("wait", next)
	c.rated(next)
	for id, was := range before {
		if now := c.job(id); !proto.Equal(was, now) {
			t.Errorf("the node's late reports changed\n%v\nto\n%v", was, now)
		}
	}
	charges := map[string]int{}
	for _, e := range c.events() {
		if rated := e.GetEvent().GetAttemptRated(); rated != nil {
			charges[fmt.Sprint(rated.GetAttempt().GetJob(), ".", rated.GetAttempt().GetNumber())]++
		}
	}
	if want := map[string]int{gang + ".1": 1, stayer + ".1": 1, job + ".1": 1, job + ".2": 1, next + ".1": 1}; !maps.Equal(charges, want) {
		t.Errorf("the charges by attempt are %v, want %v", charges, want)
	}
	c.stopAndAudit()
}

func TestARootAgentConfinesJobs(t *testing.T) {
	open := roottest.Dir(t)
	c := newCluster(t)
	c.start("--config", c.write("cluster.yaml", "users: [{name: admin, unix_user: nobody}]"))
	token, tokenFile := c.ebb("token", "create", "--node", "far"), filepath.Join(open, "token")
	if err := os.WriteFile(tokenFile, []byte(token), 0o644); err != nil {
		t.Fatal(err)
	}
	for flag, value := range map[string]string{"--token-file": tokenFile, "--token": token} {
		if _, said, code := c.try("agent", flag, value); code != 2 || !strings.Contains(said, "could read") {
			t.Errorf("with %s the agent exited with %d: %s", flag, code, said)
		}
	}
	if err := os.Chmod(tokenFile, 0o600); err != nil {
		t.Fatal(err)
	}
	agent := c.joinFar("--fake-gpus", "1", "--limits", "hard", "--token-file", tokenFile, "--scratch-dir", open,
		"--data-dir", open+"/data")

	submit := func(script string) string {
		return c.ebb("submit", "-q", "--node-label", "node=far", "--memory", "64M", "--chdir", open, "--", "sh", "-c",
			script)
	}
	curious := submit(fmt.Sprintf(`exec 2>&-; id -un; cat token data/identity.json /proc/%d/environ; echo $SECRET`,
		agent.Process.Pid))
	c.ebb("wait", curious)
	if c.ebb("logs", curious) != "nobody" {
		t.Errorf("the job wrote %q", c.ebb("logs", curious))
	}
	roottest.Supported(t, c.farEnforces("memory"), "limit memory")
	greedy := submit(`head -c 128M /dev/zero | tail -c 128M > /dev/null`)
	if _, _, code := c.try("wait", greedy); code != 137 ||
		!strings.Contains(c.job(greedy).GetReason(), "for want of memory; its limit was 64") {
		t.Errorf("the job that passed its memory is %v", c.job(greedy))
	}
}
