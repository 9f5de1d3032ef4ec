package standin

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ebb-scheduler/ebb/services/ebb/internal/chaos/virtual"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
)

type subscription struct {
	Client
	subject port.Subject
	receive func(*port.Message)
	closed  atomic.Bool
}

// Subscribe implements port.Bus.
func (c Client) Subscribe(to port.Subject, receive func(*port.Message)) (port.Subscription, error) {
	s := &subscription{Client: c, subject: to, receive: receive}
	c.process.In(0, c.process.Key.And(string(to)), func() { c.nats.subscriptions = append(c.nats.subscriptions, s) })
	return s, nil
}

func (s *subscription) Close() { s.closed.Store(true) }

func (s *subscription) Drain(ctx context.Context) {
	_, _ = ask(ctx, s.Client, keyOf("drain", string(s.subject)), func() (struct{}, error) {
		s.nats.subscriptions = slices.DeleteFunc(s.nats.subscriptions, func(other *subscription) bool {
			return other == s
		})
		return struct{}{}, nil
	})
	s.Close()
}

// Publish implements port.Bus.
func (c Client) Publish(to port.Subject, data []byte) error {
	key := c.process.Key.And(string(to)).And(string(data))
	c.process.In(0, key, func() {
		c.nats.world.Send(c.process, c.nats.Process, key, func() { c.nats.route(to, key, data, nil) })
	})
	return nil
}

// Request implements port.Bus.
func (c Client) Request(ctx context.Context, to port.Subject, data []byte, _ string) ([]byte, error) {
	n, key := c.nats, keyOf(string(to), string(data))
	return virtual.Call(ctx, c.process, virtual.Request[[]byte]{
		To: n.Host, Key: key,
		Serve: func(answer func([]byte, error)) {
			command := &busv1.Command{}
			if err := proto.Unmarshal(data, command); err != nil {
				answer(nil, err)
				return
			}
			r := &request{command: command, answer: answer}
			if !n.route(to, key, data, r) {
				// Callers try again at once. A slow refusal spares the simulation most of those tries.
				n.Process.In(n.world.Dice(key).Between(0, time.Second), key, func() {
					answer(nil, port.ErrNoSubscribers)
				})
			}
			// NATS repeats nothing itself, but a caller may send these commands again at any time.
			if dice := n.world.Dice(key); bus.Repeatable(command) && dice.Chance(c.process.Noise.Repetition) {
				n.Process.In(dice.Between(0, virtual.MaxLateness), key, func() { n.route(to, key, data, r) })
			}
		},
	})
}

type request struct {
	command *busv1.Command
	answer  func([]byte, error)
}

// route sends a message to each subscriber, and reports whether there is one. The request is nil if it needs no answer.
func (n *NATS) route(to port.Subject, key virtual.Key, data []byte, r *request) (heard bool) {
	n.subscriptions = slices.DeleteFunc(n.subscriptions, func(s *subscription) bool {
		return s.closed.Load() || !s.process.Alive()
	})
	for _, s := range n.subscriptions {
		if s.subject == to {
			heard = true
			key := key.Plus(uint64(s.process.Key))
			n.world.Send(n.Process, s.process, key, func() { s.deliver(key, data, r) })
		}
	}
	return heard
}

func (s *subscription) deliver(key virtual.Key, data []byte, r *request) {
	if s.closed.Load() {
		return
	}
	n, message := s.nats, &port.Message{Data: data}
	if r != nil {
		answered := n.Delivered(s.process, r.command)
		message.Reply = func(reply []byte) error {
			s.process.In(0, key, func() {
				answered()
				if !n.Trap(s.process, BeforeReply) {
					n.world.Send(s.process, n.Process, key, func() { r.answer(reply, nil) })
				}
			})
			return nil
		}
	}
	s.process.Go(func() { s.receive(message) })
	n.world.Settle() // a copy of the message may be next
}
