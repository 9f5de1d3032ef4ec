package main

import (
	"os"
	"strings"
	"testing"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

func TestAControlPlaneNeedsNoNodeOfItsOwn(t *testing.T) {
	c := newCluster(t)
	c.fails(2, "fake-gpus", "up", "--no-node", "--fake-gpus", "1", "--listen", "127.0.0.1:0")
	c.up = c.spawn("up", "--no-node", "--data-dir", c.path("data"), "--listen", "127.0.0.1:0")
	c.awaitReady()
	if nodes := decode[ebbv1.ListNodesResponse](t, c.ebb("nodes", "-o", "json")).GetNodes(); len(nodes) > 0 ||
		c.token("node") != "" {
		t.Errorf("it has the nodes %v, or a token for one", nodes)
	}
	if strings.Contains(c.up.said(), "as root") {
		t.Errorf("it warns of jobs that it cannot have: %s", c.up.said())
	}

	c.joinFar(append(asOurselves(), "--fake-gpus", "1", "--reserve-cpus", "0.25")...)
	c.ebb("wait", c.submit("", "[ $EBB_NODE = far ]"))
	for _, e := range c.events() {
		if joined := e.GetEvent().GetNodeJoined(); joined != nil &&
			unit.CPUs(joined.GetInventory().GetCpuMillis())%unit.CPU != unit.CPU*3/4 {
			t.Errorf("less a quarter of a CPU, the node offers %v", joined)
		}
	}
	c.stopAndAudit()

	c.start()
	if strings.Contains(c.up.said(), "jobs run as root") != (os.Geteuid() == 0) {
		t.Errorf("with a node, as uid %d, it says: %s", os.Geteuid(), c.up.said())
	}
}
