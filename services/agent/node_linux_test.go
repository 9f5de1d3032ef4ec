package agent_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/agent"
	"github.com/ebb-scheduler/ebb/services/agent/core"
	"github.com/ebb-scheduler/ebb/services/agent/internal/workerdir"
)

// A node is a real agent that runs jobs as the test's own user, and whose control plane is the test.
type node struct {
	t       *testing.T
	dir     string // the jobs' working directory
	options agent.Options
	prepare func(*agent.Agent) // nil for nothing

	gateway *gateway
	report  *ebbv1.NodeReport // the last, which is still unanswered
	stop    func()
}

func newNode(t *testing.T) *node {
	t.Parallel()
	n := &node{t: t, dir: t.TempDir()}
	n.options = agent.Options{
		Dir: n.path("data/agent"), Name: "n", FakeGPUs: new(1), Logger: slog.New(slog.DiscardHandler),
	}
	return n
}

func (n *node) path(name string) string { return filepath.Join(n.dir, name) }

func (n *node) read(name string) string {
	data, _ := os.ReadFile(n.path(name)) // a job may have yet to write it
	return string(data)
}

// start returns with the agent's first report.
func (n *node) start() *node {
	a := must(agent.Open(n.options))
	if n.prepare != nil {
		n.prepare(a)
	}
	g := &gateway{reports: make(chan *ebbv1.NodeReport, 1000), assignments: make(chan *ebbv1.Assignment)}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { check(a.Run(ctx, g, func() {})) })
	stopped := false
	n.gateway, n.stop = g, sync.OnceFunc(func() {
		cancel()
		running.Wait()
		check(a.Close())
		stopped = true
	})
	n.t.Cleanup(func() {
		if !stopped { // no worker may outlive the test
			n.until("its workers are gone", func() bool { return len(n.report.GetWorkers()) == 0 })
			n.stop()
		}
	})
	n.report = <-g.reports
	return n
}

// shortLease is long enough to launch a worker on a busy machine. The node sends ten heartbeats in that time.
const shortLease = time.Second

func (n *node) lease(length time.Duration) *ebbv1.Lease {
	return &ebbv1.Lease{ReportTime: n.report.GetSendTime(), Duration: durationpb.New(length)}
}

// send answers the last report, and waits for the next.
func (n *node) send(assignment *ebbv1.Assignment) {
	n.t.Helper()
	n.gateway.assignments <- assignment
	select {
	case n.report = <-n.gateway.reports:
	case <-time.After(time.Minute):
		n.t.Fatal("the agent has gone silent")
	}
}

// until answers reports with short leases and some orders, until a condition holds.
func (n *node) until(what string, condition func() bool, orders ...*ebbv1.WorkerOrder) {
	n.t.Helper()
	eventually(n.t, what, func() bool {
		n.send(&ebbv1.Assignment{Lease: n.lease(shortLease), Workers: orders})
		return condition()
	})
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// order returns the order for a job that runs a script.
func (n *node) order(job uint64, script string) *ebbv1.WorkerOrder {
	const prelude = `await() { until [ -e "$1" ]; do [ -e "$PWD" ] || exit 99; sleep 0.02; done; }; `
	return &ebbv1.WorkerOrder{
		Attempt: &ebbv1.AttemptId{Job: job, Number: 1}, User: "ada", Signal: "TERM", Requeue: true,
		WorkingDir: n.dir, Command: []string{"sh", "-c", prelude + script},
	}
}

// worker returns what the last report says of an order's worker.
func (n *node) worker(order *ebbv1.WorkerOrder) *ebbv1.WorkerReport {
	for _, w := range n.report.GetWorkers() {
		if w.GetAttempt().GetJob() == order.GetAttempt().GetJob() {
			return w
		}
	}
	return nil
}

func (n *node) ended(order *ebbv1.WorkerOrder) func() bool {
	return func() bool { return n.worker(order).GetExit() != ebbv1.Exit_EXIT_UNSPECIFIED }
}

func (n *node) wrote(name string) func() bool { return func() bool { return n.read(name) != "" } }

func (n *node) workerDir(order *ebbv1.WorkerOrder) workerdir.Dir {
	return workerdir.Dir(filepath.Join(n.options.Dir, "workers", fmt.Sprint(order.GetAttempt().GetJob(), ".1.0")))
}

func (n *node) status(order *ebbv1.WorkerOrder) core.Status {
	status, _, _ := n.workerDir(order).Status().Load()
	return status
}

// run runs an order to its end, and returns its output.
func (n *node) run(order *ebbv1.WorkerOrder) string {
	n.t.Helper()
	n.until("the worker has ended", n.ended(order), order)
	output, _ := os.ReadFile(n.workerDir(order).Output()) // one that never started has none
	return strings.TrimSpace(string(output))
}
