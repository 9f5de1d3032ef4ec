package main

import (
	"slices"
	"strings"
	"testing"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

func (c *cluster) joinNode(name string, flags ...string) {
	token := c.write(name+".token", c.ebb("token", "create", "--node", name))
	c.spawn(slices.Concat([]string{"agent", "--server", c.url, "--token-file", token, "--name", name, "--data-dir", c.path(name)},
		asOurselves(), flags)...)
	eventually(c.t, name+" has joined", func() bool { return strings.Contains(c.ebb("nodes"), name+" ") })
}

func TestAWorkspaceSurvivesLosingItsGPUs(t *testing.T) {
	c := newCluster(t).start()
	const ask = `echo "$WORD|$(cat notes)|$CUDA_VISIBLE_DEVICES|"` + "\r"
	s := c.inTerminal("workspace", "create", "dev", "--gpus", "2", "--gpu-model", "FAKE", "--notice", "3s", "-e", "WORD=sesame",
		"-e", "SHELL=/bin/bash")
	s.shows("detaches")
	s.press("echo idea > notes; echo first-$((1+1))\r" + ask)
	s.shows("first-2", "sesame|idea|0,1|")
	c.fails(2, "already have a workspace named dev", "workspace", "create", "dev", "-d")

	// With no pool to carry on in, an eviction stops it.
	owner := c.submit("--class hp --gpus 4", "await done")
	s.shows("must stop", "evicted", "workspace dev is stopped")
	s.exits(0)

	c.joinNode("second", "--fake-gpus", "2")
	s = c.inTerminal("workspace", "resume", "dev")
	s.shows("on second", "first-2") // the last terminal is shown again
	s.press("history | grep -c 'echo [i]dea' | sed s/^/found-/\r" + ask)
	s.shows("found-1", "sesame|idea|0,1|")

	c.joinNode("cpus", "--fake-gpus", "0")
	c.submit("--class hp --gpus 2", "await done")
	s.shows("must stop", "on cpus")
	s.press(ask)
	s.shows("sesame|idea||")
	s.press(detachKeys)
	s.exits(0)

	c.write("done", "")
	c.awaitState(owner, ebbv1.State_STATE_SUCCEEDED)
	s = c.inTerminal("workspace", "resume", "dev", "--gpus", "1")
	s.shows("detaches")
	s.press(ask + "exit 3\r")
	s.shows("sesame|idea|0|", "workspace dev is stopped")
	s.exits(0)

	if listed := c.ebb("workspace", "list"); !strings.Contains(listed, "stopped") || !strings.Contains(listed, "1 (created with 2)") {
		t.Errorf("the list is\n%s", listed)
	}
	c.ebb("workspace", "delete", "dev")
	c.fails(2, "no workspace named", "workspace", "resume", "dev")
	if c.read("notes") != "idea\n" {
		t.Error("deleting the workspace deleted its files")
	}
	c.stopAndAudit()
}
