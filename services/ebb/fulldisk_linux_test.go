package main

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/roottest"
)

// smallDisk mounts one where the cluster keeps its log, and returns a way to leave so much of it free.
func (c *cluster) smallDisk() (leave func(free int64)) {
	roottest.Need(c.t, os.Geteuid() == 0, "root")
	dir := c.path("data/nats")
	must(0, os.MkdirAll(dir, 0o700))
	roottest.Supported(c.t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=96m") == nil, "mount a tmpfs")
	c.t.Cleanup(func() { must(0, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return func(free int64) {
		filler := must(os.Create(dir + "/filler"))
		defer filler.Close()
		var disk syscall.Statfs_t
		must(0, syscall.Statfs(dir, &disk))
		if _, err := filler.Write(make([]byte, max(0, int64(disk.Bavail)*disk.Bsize-free))); !errors.Is(err,
			syscall.ENOSPC) {
			must(0, err)
		}
	}
}

func TestFullDiskRefusesNewWorkAndLosesNone(t *testing.T) {
	c := newCluster(t)
	leave := c.smallDisk()
	c.start("--log-reserve", "32M")
	acknowledged := map[string]string{}
	submit := func(request string) (int, string) {
		code, body := c.request(http.MethodPost, "/v1/jobs", c.token("admin"),
			fmt.Sprintf(`{"gpus_per_worker":4,"command":["true"],"request_id":%q}`, request))
		if code == http.StatusOK {
			acknowledged[request] = decode[ebbv1.Job](t, body).GetId()
		}
		return code, body
	}
	running := c.submit("--gpus 4", "await finish; echo spared")
	c.awaitState(running, ebbv1.State_STATE_RUNNING)
	submit("before")
	queued := acknowledged["before"]

	leave(24 << 20)
	eventually(t, "the gateway has noticed", func() bool { return strings.Contains(c.up.said(), "nearly full") })
	c.fails(1, "an operator must free some space", "submit", "--", "true")
	if code, body := submit("before"); code != http.StatusOK || acknowledged["before"] != queued {
		t.Errorf("the repeat of job %s got %d: %s", queued, code, body)
	}
	if code, body := submit("new"); code != http.StatusTooManyRequests {
		t.Errorf("a new request got %d: %s", code, body)
	}
	// What has been accepted goes on, out of the reserve.
	c.write("finish", "")
	c.ebb("wait", queued)
	c.rated(running)
	if c.ebb("logs", running) != "spared" {
		t.Errorf("the output is %q", c.ebb("logs", running))
	}
	leave(64 << 20)
	eventually(t, "submissions are taken again", func() bool {
		code, _ := submit("between")
		return code == http.StatusOK
	})

	// Something else takes the reserve too, and a write fails.
	large := "budgets:\n- {name: default, share: 1}\n"
	for i := range 500 {
		large += fmt.Sprintf("- {name: team-%d, share: 1}\n", i)
	}
	leave(0)
	apply := c.spawn("apply", "-f", c.write("large.yaml", large))
	eventually(t, "NATS has found the disk full", func() bool {
		return strings.Contains(c.up.said(), syscall.ENOSPC.Error())
	})
	apply.end(syscall.SIGTERM)
	eventually(t, "/readyz says that the log cannot be written", func() bool {
		code, body := c.request(http.MethodGet, "/readyz", "", "")
		return code == http.StatusServiceUnavailable && strings.Contains(body, "cannot be written")
	})
	leave(64 << 20)
	eventually(t, "ebb up has started afresh", func() bool {
		return len(announcement.FindAllString(c.up.said(), -1)) == 2
	})
	if code, body := submit("after"); code != http.StatusOK {
		t.Fatalf("with room again, a request got %d: %s", code, body)
	}
	for _, id := range acknowledged {
		c.ebb("wait", id)
	}
	c.stopAndAudit()
}
