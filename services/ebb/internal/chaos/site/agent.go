package site

import (
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/chaos/truth"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/chaos/virtual"
)

const (
	// A connection is given up when its other end has been out of reach at this many pings in a row.
	pingEvery   = 5 * time.Second
	missedPings = 3
)

// An agent drives a node's reconciler over one stream after another, as the real agent's connection does.
type agent struct {
	node    *Node
	process *virtual.Process
	stream  *stream // nil between connections
	beat    *virtual.Event
}

func startAgent(n *Node, p *virtual.Process) *agent {
	a := &agent{node: n, process: p, beat: &virtual.Event{}}
	a.redial()
	return a
}

func (a *agent) redial() {
	a.hangUp()
	key := a.process.Key.And("dial")
	a.process.In(a.node.site.World.Dice(key).Between(50*time.Millisecond, 2*time.Second), key, a.dial)
}

func (a *agent) dial() {
	server := a.node.site.Gateway(a.node.site.World.Dice(a.process.Key))
	if server.API == nil || !a.reaches(server.Process) {
		a.redial()
		return
	}
	a.stream = openStream(a, server)
	a.node.workers.Reconnect(a.node.Wall())
	a.node.workers.WantReport()
	a.reportIfDue()
	a.ping(a.stream, 0)
}

func (a *agent) reaches(p *virtual.Process) bool {
	w := a.node.site.World
	return !p.Paused() && w.Reaches(a.node.Host, p.Host) && w.Reaches(p.Host, a.node.Host)
}

func (a *agent) ping(s *stream, missed int) {
	a.process.In(pingEvery, s.key.And("ping"), func() {
		switch {
		case a.stream != s:
		case a.reaches(s.gateway) && s.gateway.Alive():
			a.ping(s, 0)
		case missed+1 < missedPings && s.gateway.Alive():
			a.ping(s, missed+1)
		default:
			a.redial()
		}
	})
}

func (a *agent) hangUp() {
	if a.stream != nil {
		a.stream.close()
		a.stream = nil
	}
	a.beat.Cancel()
}

func (a *agent) reportIfDue() {
	if a.stream == nil || !a.node.workers.ReportDue() {
		return
	}
	a.process.In(0, a.process.Key.And("report"), func() { // the agent may be paused
		if a.stream != nil && a.node.workers.ReportDue() {
			a.stream.send(a.node.report())
		}
	})
}

func (a *agent) receive(assignment *ebbv1.Assignment) {
	if plan := a.node.assign(assignment); plan.Answered {
		a.beat.Cancel()
		a.beat = a.process.In(plan.Heartbeat, a.process.Key.And("beat"), func() {
			a.node.workers.WantReport()
			a.reportIfDue()
		})
	}
}

// ended takes in why the gateway closed the stream. The real agent exits at some refusals.
func (a *agent) ended(err error) {
	switch status.Code(err) {
	case codes.Unauthenticated, codes.PermissionDenied, codes.InvalidArgument:
		a.node.site.Judge.Fail(truth.ServicesRun, 0, "the agent of %s is refused for good: %v", a.node.Name, err)
	default:
		a.redial()
	}
}
