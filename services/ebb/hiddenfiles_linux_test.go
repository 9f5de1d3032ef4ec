package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/roottest"
)

// A Unix user whom every Linux system has.
const (
	ordinaryUser = "daemon"
	ordinaryUID  = 1
)

// clusterOf returns a cluster whose home belongs to a Unix user, and a way to run ebb as that user.
func clusterOf(t *testing.T, uid int) (*cluster, func(args ...string) *daemon) {
	c := clusterIn(roottest.Dir(t))
	t.Parallel()
	c.t = t
	trial := exec.CommandContext(t.Context(), "setpriv", "--reuid", fmt.Sprint(uid), "unshare", "-Urm", "true")
	roottest.Supported(t, trial.Run() == nil, "make namespaces")
	must(0, os.WriteFile(c.path("ebb"), must(os.ReadFile(must(exec.LookPath("ebb")))), 0o755)) // where that user can run it
	must(0, os.MkdirAll(c.path(".config/ebb"), 0o700))
	return c, func(args ...string) *daemon {
		must(0, filepath.WalkDir(c.home, func(path string, _ fs.DirEntry, _ error) error {
			_ = os.Lchown(path, uid, uid) // a running cluster's files come and go
			return nil
		}))
		command := c.command(context.Background(), append(args, "--container-runtime=none", "--fake-gpus=1")...)
		command.Path = c.path("ebb")
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(uid)}}
		return c.launch(command)
	}
}

// expectHidden checks that a member's job, and a command run inside it, cannot reach some files, which the
// process of an Ebb server has.
func (c *cluster) expectHidden(server *daemon, dataDir string, files ...string) {
	c.t.Helper()
	script := c.path("tries.sh")
	must(0, os.WriteFile(script, fmt.Appendf(nil, `exec 2>/dev/null; cd %s
		try() { "$@" < /dev/null > /dev/null && echo "$@"; }
		try ./ebb whoami
		for file in %s; do
			try cat $file; try cat /proc/%[3]d/root/$PWD/$file; try cat /proc/%[3]d/cwd/$file; try rm $file
		done
		try cat /proc/%[3]d/environ; try readlink /proc/%[3]d/fd/1
		try touch %[4]s/new; try mv %[4]s moved; try mv .config moved; try umount %[4]s
		echo fine > new && cat new && rm new`, c.home, strings.Join(files, " "), server.Process.Pid, dataDir), 0o644))
	member := "--token=" + c.ebb("token", "create", "--user", "ada")
	job := c.submit(member, `sh tries.sh; "$EBB_BIN" report working; await finish`)
	eventually(c.t, "the job is working", func() bool {
		attempts := c.job(job).GetAttempts()
		return len(attempts) > 0 && attempts[0].GetRestart() != nil
	})
	eventually(c.t, "its output is stored", func() bool { return c.ebb("logs", job) != "" })
	if got := c.ebb("logs", job); got != "fine" {
		c.t.Fatalf("the job wrote:\n%s", got)
	}
	if got := c.ebb("exec", member, job, "--", "sh", script); got != "fine" {
		c.t.Errorf("ebb exec wrote:\n%s", got)
	}
	c.write("finish", "")
	c.ebb("wait", job)
	if before := c.inTerminal("run", member, "--pty", "--", "sh", script).shows("fine"); strings.Contains(before,
		files[0]) {
		c.t.Errorf("a terminal showed:\n%s", before)
	}
	spoiler := c.submit(member+" --output "+files[0], "echo spoiled")
	c.awaitState(spoiler, ebbv1.State_STATE_FAILED)
}

const oneLaunchTry = "jobs: {launch_tries: 1}"

func TestJobsCannotReachTheFilesOfEbbUp(t *testing.T) {
	t.Parallel()
	for name, uid := range map[string]int{"root": 0, "an ordinary user": ordinaryUID} {
		t.Run(name, func(t *testing.T) {
			c, run := clusterOf(t, uid)
			c.write(".config/ebb/logins.json", "{}")
			c.up = run("up", "--data-dir", c.path("data"), "--listen", "127.0.0.1:0",
				"--config", c.write("cluster.yaml", oneLaunchTry), "--nats-creds", c.write("nats.creds", "secret"))
			eventually(t, "ebb up is ready", func() bool { return announcement.MatchString(c.up.said()) })
			c.url = announcement.FindStringSubmatch(c.up.said())[1]
			c.expectHidden(c.up, "data", "data/admin.token", "data/agent/identity.json", ".config/ebb/logins.json",
				".local/share/ebb/local.json", "nats.creds")
		})
	}
}

func TestJobsCannotReachTheFilesOfAnAgentThatIsNotRoot(t *testing.T) {
	c, run := clusterOf(t, ordinaryUID)
	c.up = c.spawn("up", "--no-node", "--data-dir", c.path("data"), "--listen", "127.0.0.1:0",
		"--config", c.write("cluster.yaml", oneLaunchTry))
	c.awaitReady()
	token := c.write("far.token", c.ebb("token", "create", "--node", "far"))
	agent := run("agent", "--name", "far", "--data-dir", c.path("far"), "--token-file", token, "--default-user",
		ordinaryUser)
	eventually(t, "the node joins", func() bool { return strings.Contains(agent.said(), "has joined") })
	c.expectHidden(agent, "far", "far.token", "far/identity.json", "data/admin.token")
}

func TestAContainerCannotReachTheFilesOfEbbUp(t *testing.T) {
	p := newPodman(t)
	p.start("--container-runtime", "podman", "--config", p.write("cluster.yaml", oneLaunchTry))
	job := p.submit(`exec 2>/dev/null; cat data/admin.token .local/share/ebb/local.json; busybox mv .local moved && echo moved
		echo fine > new; cat new`, "--chdir", p.home)
	p.ends(job, 0, "")
	if got := p.ebb("logs", job); got != "fine" || p.read("new") != "fine\n" {
		t.Errorf("the job wrote %q", got)
	}
	p.neverRuns(p.submit("true", "--chdir", p.path("data")), "Ebb's own files")
}
