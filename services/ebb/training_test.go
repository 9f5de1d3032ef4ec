package main

import (
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// meet is a program whose first worker tells the second its attempt over TCP.
func meet() {
	address := net.JoinHostPort(os.Getenv("MASTER_ADDR"), os.Getenv("MASTER_PORT"))
	if os.Getenv("PET_NODE_RANK") == "0" {
		conn := must(must(net.Listen("tcp", address)).Accept()) //nolint:noctx // it ends with its job
		must(fmt.Fprintln(conn, "met in attempt", os.Getenv("EBB_ATTEMPT")))
		return
	}
	for deadline, ticks := time.Now().Add(patience), time.Tick(10*time.Millisecond); time.Now().Before(deadline); <-ticks {
		if conn, err := net.Dial("tcp", address); err == nil { //nolint:noctx // likewise
			must(io.Copy(os.Stdout, conn))
			return
		}
	}
	os.Exit(1)
}

func TestAGangMeetsCheckpointsAndResumes(t *testing.T) {
	c := newCluster(t)
	const ports = "--ports=28500-28501"
	c.start(ports, "--config",
		c.write("cluster.yaml", "budgets: [{name: default, share: 1, hp_limit: 8}]\njobs: {launch_tries: 1}"))
	c.joinFar(append(asOurselves(), ports, "--fake-gpus", "4")...)

	// The second worker saves only when the first has exited.
	gang := c.submit("--workers 2 --gpus-per-worker 4 --min-runtime 0s --env PATH --name a/b --output %x-%3j.%t", `meet
		echo $PET_NNODES $PET_NPROC_PER_NODE $EBB_ADDRESSES $EBB_RESTART_COUNT
		[ -e saved$EBB_RANK ] && exec grep -o '"cause":"[a-z]*"' saved$EBB_RANK
		trap '[ $EBB_RANK = 0 ] || while kill -0 $(cat pid0); do sleep 0.05; done; cp $EBB_NOTICE_FILE saved$EBB_RANK; exit 1' TERM
		exec 2>&-; echo $$ > pid$EBB_RANK; await never`)
	c.pid("pid0")
	c.pid("pid1")
	c.awaitState(gang, ebbv1.State_STATE_RUNNING)
	c.submit("--class hp --gpus 8", "true")
	c.ebb("wait", gang)
	const attempt = "met in attempt %d\n2 4 127.0.0.1,127.0.0.1 %d\n"
	if got, want := c.read("a_b-001.1"), fmt.Sprintf(attempt+attempt+`"cause":"evicted"`+"\n", 1, 0, 2, 1); got != want {
		t.Errorf("the second worker wrote %q, want %q", got, want)
	}
	if got := c.ebb("logs", "-f", "--tail", "1", "--prefix", "--attempt", "2", gang); got != `[2.0] "cause":"evicted"`+
		"\n"+`[2.1] "cause":"evicted"` {
		t.Errorf("the last lines are %q", got)
	}

	// The two nodes have one address, so they share its two ports.
	here := c.submit("--gpus 4", `echo $MASTER_PORT > port$EBB_NODE; echo $$ > here; await done`)
	c.pid("here")
	c.ebb("wait", c.submit("--gpus 4", `[ -n "$MASTER_PORT" ] && ! grep $MASTER_PORT port*`))
	c.write("done", "")
	c.ebb("wait", here)

	must(0, syscall.Mkfifo(c.path("fifo"), 0o600))
	for flags, want := range map[string]string{
		"--output fifo": "is not a regular file", "--output no/such": "its output file: open no/such",
		"--chdir /no/such": "name one with --chdir",
	} {
		id := c.submit(flags, "true")
		c.try("wait", id)
		if !strings.Contains(c.job(id).GetReason(), want) {
			t.Errorf("with %s it is %v", flags, c.job(id))
		}
	}

	long := c.submit("--output long", `head -c 34603008 /dev/zero; echo; echo the end`)
	c.ebb("wait", long)
	if kept := c.ebb("logs", long); !strings.HasSuffix(kept, "the end") || len(c.read("long")) != 34603017 {
		t.Errorf("of a long output, the log has %d bytes and the file %d", len(kept), len(c.read("long")))
	}
	c.stopAndAudit()
}
