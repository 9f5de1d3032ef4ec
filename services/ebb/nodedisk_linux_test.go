package main

import (
	"os"
	"strings"
	"syscall"
	"testing"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/roottest"
)

func TestAJobThatEndsOnAFullNodeDiskRunsOnce(t *testing.T) {
	disk := roottest.Dir(t)
	c := newCluster(t).start()
	roottest.Supported(t, syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=4m,mode=755") == nil, "mount a tmpfs")
	t.Cleanup(func() { must(0, syscall.Unmount(disk, syscall.MNT_DETACH)) })
	c.joinFar(append(asOurselves(), "--fake-gpus", "1", "--data-dir", disk+"/agent")...)
	job := c.submit("--node-label node=far", "echo ran >> runs; await finish")
	c.awaitState(job, ebbv1.State_STATE_RUNNING)

	if os.WriteFile(disk+"/filler", make([]byte, 4<<20), 0o600) == nil {
		t.Fatal("the disk is not full")
	}
	c.write("finish", "")
	eventually(t, "its attempt has ended", func() bool { return c.job(job).GetAttempts()[0].GetEndTime() != nil })
	if got := c.job(job); got.GetState() != ebbv1.State_STATE_SUCCEEDED || c.read("runs") != "ran\n" {
		t.Fatalf("the job is %v", got)
	}
	eventually(t, "the node says why it takes no work", func() bool {
		return strings.Contains(c.ebb("node", "far"), "no space left")
	})
	next := c.submit("--node-label node=far", "true")
	must(0, os.Remove(disk+"/filler"))
	c.ebb("wait", next)
}
