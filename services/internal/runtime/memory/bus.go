package memory

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
)

// NewBus returns a bus that delivers each message on its sender's goroutine.
func NewBus() port.Bus { return &bus{} }

type bus struct {
	mu            sync.Mutex
	subscriptions []*subscription // oldest first
}

type subscription struct {
	bus     *bus
	subject port.Subject

	mu      sync.Mutex          // held while a message is received
	receive func(*port.Message) // nil once the subscription has ended
}

func (b *bus) Subscribe(to port.Subject, receive func(*port.Message)) (port.Subscription, error) {
	s := &subscription{bus: b, subject: to, receive: receive}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.subscriptions = append(b.subscriptions, s)
	return s, nil
}

func (b *bus) Publish(to port.Subject, data []byte) error {
	refuse := func([]byte) error { return errors.New("the message is not a request") }
	b.deliver(to, port.Message{Data: data, Reply: refuse})
	return nil
}

func (b *bus) Request(ctx context.Context, to port.Subject, data []byte, traceparent string) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	answers := make(chan []byte, 1)
	reply := func(answer []byte) error {
		select {
		case answers <- slices.Clone(answer):
		default:
		}
		return nil
	}
	delivered := b.deliver(to, port.Message{Data: data, Traceparent: traceparent, Reply: reply})
	if !delivered {
		return nil, port.ErrNoSubscribers
	}
	select {
	case answer := <-answers:
		return answer, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// deliver reports whether any subscriber received the message.
func (b *bus) deliver(to port.Subject, msg port.Message) (delivered bool) {
	b.mu.Lock()
	subscriptions := slices.Clone(b.subscriptions)
	b.mu.Unlock()
	for _, s := range subscriptions {
		if s.subject != to {
			continue
		}
		s.mu.Lock()
		if s.receive != nil {
			s.receive(&port.Message{Data: slices.Clone(msg.Data), Traceparent: msg.Traceparent, Reply: msg.Reply})
			delivered = true
		}
		s.mu.Unlock()
	}
	return delivered
}

// Drain has nothing to wait for, because no message is ever on its way.
func (s *subscription) Drain(context.Context) { s.Close() }

func (s *subscription) Close() {
	s.mu.Lock()
	s.receive = nil
	s.mu.Unlock()

	s.bus.mu.Lock()
	defer s.bus.mu.Unlock()
	s.bus.subscriptions = slices.DeleteFunc(s.bus.subscriptions, func(other *subscription) bool { return other == s })
}
