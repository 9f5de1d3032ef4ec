// Package site builds a whole cluster in a virtual world. The cluster has two processes for each service, some
// gateways, and nodes with their agents and workers.
package site

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/metadata"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/chaos/standin"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/chaos/truth"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/chaos/virtual"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/serve"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/clock"
)

// maxDrift is the most seconds that a machine's clocks gain or lose in a second. It is NTP's limit.
const maxDrift = 500e-6

// A Site is a simulated cluster.
type Site struct {
	Shape
	World   *virtual.World
	Judge   *truth.Judge
	NATS    *standin.NATS
	Ledger  *standin.Ledger
	Stripe  *standin.Stripe
	Servers []*Server
	Nodes   []*Node

	// Whether the clock of NATS, and that of any server, has ever been wrong.
	natsWrong, serverWrong bool
}

// New starts the control plane. The nodes are off until their tokens have been granted.
func New(w *virtual.World, shape Shape, dice virtual.Dice) *Site {
	s := &Site{
		Shape: shape, World: w, Judge: truth.NewJudge(w.Now),
		NATS: standin.NewNATS(w), Ledger: standin.NewLedger(w), Stripe: standin.NewStripe(w),
	}
	w.Panicked = func(err error) { s.Judge.Fail(truth.ServicesRun, 0, "%v", err) }
	s.NATS.Stored, s.NATS.Delivered = s.stored, s.delivered
	s.Ledger.Refused = func() { s.Judge.Reach(truth.LedgerBehind) }
	s.Stripe.Billed = s.Judge.Money.Stripe.Billed
	s.Stripe.Repeated = func() { s.Judge.Reach(truth.DeliveryRepeated) }
	newHost := func(name string) *virtual.Host { return w.NewHost(name, maxDrift*(2*dice.Float64()-1)) }
	for _, service := range serve.Services {
		for i := range shape.processesOf(service) {
			server := &Server{Host: newHost(fmt.Sprintf("%s-%d", service, i+1)), Service: service, site: s}
			s.Servers = append(s.Servers, server)
			server.start()
		}
	}
	for i := range shape.Nodes {
		model := work.Pool("A100")
		if i < shape.OtherModel {
			model = "H100"
		}
		s.Nodes = append(s.Nodes, newNode(s, newHost(fmt.Sprint("node-", i+1)), model))
	}
	return s
}

func (s Shape) processesOf(service bus.Service) int {
	switch service {
	case bus.Gateway:
		return s.Gateways
	case bus.Ledger: // it has a stand-in
		return 0
	}
	return 2
}

func (s *Site) stored(by *virtual.Process, entry events.Entry) {
	commit, err := codec.DecodeCommit(entry)
	if err != nil {
		s.Judge.Fail(truth.LogSound, 0, "%v", err)
		return
	}
	ahead := commit.Time.Sub(s.World.Date())
	if len(commit.Events) == 0 {
		var dated string
		if ahead.Abs() > clock.Tolerance {
			dated = fmt.Sprintf(", with its time off by %s", ahead.Round(time.Second))
		}
		s.Judge.Note(0, "%s leads %s in epoch %d%s", by.Name, entry.Commit.GetWriter(), entry.Commit.GetEpoch(), dated)
		if entry.Commit.GetEpoch() > 1 {
			s.Judge.Reach(truth.Takeover)
		}
	}
	if ahead > 2*clock.Tolerance && (!s.natsWrong || !s.serverWrong) {
		s.Judge.Fail(truth.TimeTrue, 0, "%s dates a commit %s ahead", by.Name, ahead.Round(time.Second))
	}
	s.Judge.Stored(entry, commit, ahead, s.Ledger.AnsweredAt(by))
	s.Ledger.Follow(commit)
}

// delivered tells the judge how long each report of a node took to reach a decision.
func (s *Site) delivered(to *virtual.Process, command *busv1.Command) (answered func()) {
	report := command.GetReport()
	i := slices.IndexFunc(s.Nodes, func(n *Node) bool { return n.Name == report.GetInventory().GetNode() })
	if i < 0 {
		return func() {}
	}
	var answeredAt time.Duration
	s.Judge.Processes.Heard(s.Nodes[i].inventory.Node, truth.Hearing{
		SentAt:    s.Nodes[i].sentAt[report.GetSendTime().AsTime()],
		DecidedBy: func() time.Duration { return cmp.Or(answeredAt, to.EndedAt, s.World.Now()) },
	})
	return func() { answeredAt = s.World.Now() }
}

// SetClock moves the wall clock of NATS, a server or a node.
func (s *Site) SetClock(h *virtual.Host, by time.Duration) {
	h.ClockError += by
	if i := slices.IndexFunc(s.Nodes, func(n *Node) bool { return n.Host == h }); i >= 0 {
		s.Nodes[i].workers.ClockJumped(by)
	} else if h == s.NATS.Host {
		s.natsWrong = true
	} else {
		s.serverWrong = true
	}
}

// Gateway returns one of the gateways, which may be down.
func (s *Site) Gateway(dice virtual.Dice) *Server { return s.Servers[dice.IntN(s.Gateways)] }

// Token returns that of a user or a node.
func Token(name string) string { return "token-of-" + name }

// Authorized returns the context in which a gateway serves a call of a user or a node.
func Authorized(ctx context.Context, name string) context.Context {
	return metadata.NewIncomingContext(ctx, metadata.Pairs("authorization", "Bearer "+Token(name)))
}

// Close ends every process.
func (s *Site) Close() {
	for _, server := range s.Servers {
		server.Process.Kill()
	}
}
