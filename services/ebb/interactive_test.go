package main

import (
	"bytes"
	"crypto/rand"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

const detachKeys = "\x1dd"

// awaiting ends a script that waits for a file once the test's files are gone.
const awaiting = `await() { while [ ! -e "$1" ]; do [ -e data ] || exit 99; sleep 0.05; done; }; `

// The shell's answers are sums, so that the echo of what is typed cannot pass for them.
func TestShell(t *testing.T) {
	c := newCluster(t).start()
	t.Cleanup(func() { c.try("cancel", "1", "2") })
	cable := c.cable()

	s := c.inTerminal("run", "--pty", "--server", cable.url, "--token", c.token("admin"), "--gpus", "2",
		"--min-runtime", "1s", "--notice", "3s", "-e", "SHELL=/bin/sh")
	s.shows("job 1 is running", "detaches")
	s.press("kept=40; echo $((kept+1)) $TERM $CUDA_VISIBLE_DEVICES; stty size\r")
	s.shows("41 vt220 0,1", "30 100")

	s.resize(50, 132)
	s.press("until [ \"$(stty size)\" = '50 132' ]; do sleep 0.05; done; echo resized $((kept+2))\r")
	s.shows("resized 42")
	s.press("sh -c \"echo asleep $((kept+3)); exec sleep 100\"\r")
	s.shows("asleep 43")
	s.press("\x03")
	s.shows("^C")

	must(0, s.command.Process.Signal(syscall.SIGPIPE)) // as a write to a pulled cable may
	cable.pull()
	s.shows("the connection is lost", "connected again")
	s.press("echo back $((kept+4))\r")
	if again := s.shows("back 44"); strings.Contains(again, "resized") {
		t.Errorf("output was shown twice: %s", again)
	}
	c.up.end(syscall.SIGTERM)
	s.shows("the connection is lost")
	c.start()
	s.shows("connected again")
	s.press("seq 200000; echo restarted $((kept+5))\r")
	if flood := s.shows("restarted 45"); strings.Count(flood, "\n") < 200000 {
		t.Errorf("only %d lines of 200000 were shown", strings.Count(flood, "\n"))
	}
	s.press(detachKeys)
	s.shows("ebb attach 1")
	s.exits(0)

	first := c.inTerminal("attach", "1")
	first.shows("restarted 45")
	s = c.inTerminal("attach", "1")
	first.shows("attached elsewhere")
	first.exits(1)
	s.press("trap 'echo cleanly > hung-up; exit 7' HUP; stty size; echo again $((kept+6)); while sleep 0.05 || :; do :; done\r")
	s.shows("30 100", "again 46")

	c.submit("--class hp --gpus 4", "true")
	s.shows("job 1 must stop (evicted", "This terminal closes at", "job 1 failed")
	s.exits(7)
	if c.read("hung-up") != "cleanly\n" || c.ebb("logs", "1") != "" {
		t.Errorf("the shell left %q, and its output is %q; want a hang-up and none",
			c.read("hung-up"), c.ebb("logs", "1"))
	}

	s = c.inTerminal("run", "--pty", "--", "sh", "-c", "stty size; exit 3") // it ends before it is attached to
	s.shows("30 100")
	s.exits(3)
	if job := c.job("3"); !job.GetAttempts()[0].GetDebug() || !job.GetNoRequeue() {
		t.Errorf("a shell is not a debug job that ends when it is evicted: %v", job)
	}
	c.stopAndAudit()
}

func TestRunAndExec(t *testing.T) {
	c := newCluster(t).start()

	run := c.command(t.Context(), "run", "--gpus", "4", "--min-runtime", "1s", "--notice", "1s", "--", "sh", "-c",
		awaiting+"echo attempt $EBB_ATTEMPT; await finish; exit 5")
	var output, progress bytes.Buffer
	run.Stdout, run.Stderr = &output, &progress
	must(0, run.Start())
	eventually(t, "it has written", func() bool { stdout, _, _ := c.try("logs", "1"); return stdout != "" })

	waiting := c.inTerminal("run", "--class", "unallocated", "--", "true")
	waiting.shows("job 2 waits: ", "Start: ")
	waiting.press("\x03")
	waiting.shows("job 2 cancelled")
	waiting.exits(130)

	c.ebb("wait", c.submit("--class hp --gpus 4", "true"))
	c.up.end(syscall.SIGTERM)
	c.start().write("finish", "")
	_ = run.Wait() // the exit code says
	if code := run.ProcessState.ExitCode(); code != 5 || output.String() != "attempt 1\nattempt 2\n" ||
		!strings.Contains(progress.String(), "requeued after attempt 1: evicted") {
		t.Errorf("ebb run exited with %d, wrote %q and said %q", code, &output, &progress)
	}

	stubborn := c.inTerminal("run", "--", "sh", "-c", awaiting+"trap '' TERM; echo deaf; await heard")
	stubborn.shows("deaf")
	stubborn.press("\x03")
	stubborn.shows("job 4 stopping")
	stubborn.press("\x03")
	stubborn.exits(-1)
	c.write("heard", "")
	c.awaitState("4", ebbv1.State_STATE_CANCELLED) // its budget is about to be removed

	c.ebb("apply", "-f", c.write("cluster.yaml", "budgets: [{name: lab, members: [ada, bo], managers: [mia]}]\n"))
	ada := c.ebb("token", "create", "--user", "ada")
	id := c.submit("--token "+ada+" --budget lab --workers 2 -e WORD=sesame", "await done")
	c.awaitState(id, ebbv1.State_STATE_RUNNING)
	c.checkExec(id, ada)

	for _, holder := range []string{"--user bo", "--user mia --role manager"} {
		token := c.ebb(strings.Fields("token create " + holder)...)
		if _, said, code := c.try("exec", id, "--token", token, "--", "true"); code != 1 ||
			!strings.Contains(said, "only they or an admin") {
			t.Errorf("exec as %s exited with %d: %s", holder, code, said)
		}
	}
	owner := c.inTerminal("run", "--pty", "--token", ada, "--", "sh", "-c", awaiting+"echo ready; await done")
	owner.shows("ready")
	teammate := c.inTerminal("attach", "6", "--token", c.ebb("token", "create", "--user", "bo"))
	teammate.shows("only they or an admin")
	teammate.exits(1)
	c.ebb("token", "revoke", "--user", "ada")
	owner.shows("revoked")
	owner.exits(1)
	c.ebb("cancel", "6")
	c.awaitState("6", ebbv1.State_STATE_CANCELLED)
	if !strings.Contains(c.up.said(), "kind=exec user=ada") {
		t.Errorf("the gateway's log lacks who ran a command: %s", c.up.said())
	}

	guest := c.inTerminal("exec", id, "--pty", "--", "sh", "-c",
		awaiting+"trap '' TERM; echo $TERM; stty size; await never")
	guest.shows("vt220", "30 100")
	c.write("done", "")
	guest.shows("the job has ended")
	guest.exits(1)
	c.ebb("wait", id)

	for args, want := range map[string]string{
		"exec " + id + " -- true": "is not running", "attach " + id: "has no terminal", "run --pty": "not a terminal",
		"run": "expected the command",
	} {
		if _, said, code := c.try(strings.Fields(args)...); code != 2 || !strings.Contains(said, want) {
			t.Errorf("ebb %s exited with %d: %s", args, code, said)
		}
	}
}

func TestRunTakesJobFilesAndScripts(t *testing.T) {
	c := newCluster(t).start()
	t.Cleanup(func() { c.try("cancel", "1", "2", "3", "4") })
	c.write("job.yaml", "output: unwanted\nnotice: 3s\nmin-runtime: 0s\nenv: {SHELL: /bin/sh, WORD: sesame}\n")
	c.write("job.sh", "#!/bin/sh\n#SBATCH --job-name=batch\necho $SLURM_JOB_NAME $1; exit 3\n")

	if stdout, _, code := c.try("run", "job.sh", "first"); stdout != "batch first\n" || code != 3 ||
		c.read("slurm-1.out") != stdout {
		t.Errorf("the script wrote %q, and %q to its file, and exited with %d", stdout, c.read("slurm-1.out"), code)
	}
	s := c.inTerminal("run", "--pty", "job.sh", "second")
	s.shows("batch second")
	s.exits(3)

	s = c.inTerminal("run", "--pty", "-f", "job.yaml")
	s.shows("detaches")
	s.press("echo open $WORD; until cat $EBB_NOTICE_FILE 2>&-; do sleep 0.05; done; exit 4\r")
	s.shows("open sesame")
	c.submit("--class hp --gpus 4", "true")
	s.shows(`"cause":"evicted"`)
	s.exits(4)
	if name := c.job("3").GetName(); name != "shell" {
		t.Errorf("a shell is named %q", name)
	}
	if left := must(filepath.Glob(c.path("*"))); slices.Contains(left, c.path("unwanted")) ||
		slices.Contains(left, c.path("slurm-2.out")) {
		t.Errorf("a terminal has left an output file: %v", left)
	}

	s = c.inTerminal("run", "--hold", "--", "true")
	s.shows("the job has not joined the queue yet")
	s.press("\x03")
	s.exits(130)

	for flag, want := range map[string]string{
		"--output=file": "cannot have an output file", "--array=0-3": "with ebb submit",
	} {
		s = c.inTerminal("run", "--pty", flag)
		s.shows(want)
		s.exits(2)
	}
}

func (c *cluster) checkExec(id, token string) {
	input := make([]byte, 5<<20)
	must(rand.Read(input))
	var stdout, stderr bytes.Buffer
	command := c.command(c.t.Context(), "exec", id, "--token", token, "--worker", "1", "--", "sh", "-c",
		"cat; echo $EBB_RANK $WORD $PWD >&2; exit 9")
	command.Stdin, command.Stdout, command.Stderr = bytes.NewReader(input), &stdout, &stderr
	_ = command.Run() // the exit code says
	if code := command.ProcessState.ExitCode(); code != 9 || !bytes.Equal(stdout.Bytes(), input) ||
		stderr.String() != "1 sesame "+c.home+"\n" {
		c.t.Errorf("exec exited with %d, echoed %d bytes and said %q", code, stdout.Len(), &stderr)
	}

	abandoned := c.spawn("exec", id, "--", "sh", "-c", "sleep 100 & echo $!; wait")
	eventually(c.t, "the command runs", func() bool { return strings.HasSuffix(abandoned.said(), "\n") })
	abandoned.end(syscall.SIGKILL)
	child := must(strconv.Atoi(strings.TrimSpace(abandoned.said())))
	eventually(c.t, "it has ended with its client", func() bool { return syscall.Kill(child, 0) != nil })

	for args, want := range map[string]string{"-- absent": "not found", "--worker 2 -- true": "expected 0 to 1"} {
		if _, said, code := c.try(strings.Fields("exec " + id + " " + args)...); code == 0 ||
			!strings.Contains(said, want) {
			c.t.Errorf("exec %s exited with %d: %s", args, code, said)
		}
	}
}

func TestShellInAContainer(t *testing.T) {
	p := newPodman(t)
	p.start("--container-runtime=podman")
	s := p.inTerminal("run", "--pty", "--image", probeImage, "--chdir", p.directory("work"), "--cpus", "0.5",
		"--memory", "128M", "-e", "WORD=sesame")
	s.shows("detaches")
	s.resize(50, 132)
	s.press("until [ \"$(busybox stty size)\" = '50 132' ]; do sleep 0.1; done; touch /dev/shm/mark; echo $((40+2)) $TERM\r")
	s.shows("42 vt220")

	p.ebb("exec", "1", "--", "sh", "-c",
		`"$EBB_BIN" report working && "$EBB_BIN" report checkpoint && ! "$EBB_BIN" jobs`)
	eventually(t, "the reports arrive", func() bool {
		a := p.job("1").GetAttempts()[0]
		return a.GetCheckpointTime() != nil && a.GetRestart() != nil
	})
	if stdout, stderr, code := p.try("exec", "1", "--", "sh", "-c", "echo /dev/shm/*; echo $WORD >&2; exit 9"); stdout != "/dev/shm/mark\n" || stderr != "sesame\n" || code != 9 {
		t.Errorf("exec wrote %q and %q, and exited with %d", stdout, stderr, code)
	}
	guest := p.inTerminal("exec", "1", "--pty", "--", "sh", "-c", "echo $$ > /dev/shm/guest; echo inside; sleep 100")
	guest.shows("inside")
	guest.press(detachKeys)
	guest.exits(130)
	s.press("while kill -0 $(cat /dev/shm/guest); do sleep 0.1; done; exit 4\r")
	s.exits(4)
}
