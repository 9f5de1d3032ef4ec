// Package nats implements the runtime's Log, Bus and Leases on a NATS server.
package nats

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/clock"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/tracecontext"
)

// Log returns the Log port of a JetStream log.
func Log(log *events.Log) port.Log { return streamLog{log} }

type streamLog struct{ *events.Log }

func (l streamLog) Lead(ctx context.Context, name string, now time.Time, read events.Mark) (port.Writer, error) {
	writer, err := l.Log.Lead(ctx, name, now, read)
	if err != nil {
		return nil, err
	}
	return writer, nil
}

// Bus returns the Bus port of a connection.
func Bus(conn *nats.Conn) port.Bus { return connBus{conn} }

// Caller returns what sends commands over a connection, in real time.
func Caller(conn *nats.Conn) bus.Caller { return bus.Caller{Bus: Bus(conn), Clock: clock.System} }

type connBus struct{ conn *nats.Conn }

func (b connBus) Publish(to port.Subject, data []byte) error { return b.conn.Publish(string(to), data) }

func (b connBus) Request(ctx context.Context, to port.Subject, data []byte, traceparent string) ([]byte, error) {
	request := &nats.Msg{Subject: string(to), Data: data}
	if traceparent != "" {
		request.Header = nats.Header{tracecontext.ParentHeader: {traceparent}}
	}
	reply, err := b.conn.RequestMsgWithContext(ctx, request)
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return nil, port.ErrNoSubscribers
	case err != nil:
		return nil, err
	}
	return reply.Data, nil
}

func (b connBus) Subscribe(to port.Subject, receive func(*port.Message)) (port.Subscription, error) {
	subscribed, err := b.conn.Subscribe(string(to), func(msg *nats.Msg) {
		receive(&port.Message{Data: msg.Data, Traceparent: msg.Header.Get(tracecontext.ParentHeader), Reply: msg.Respond})
	})
	if err != nil {
		return nil, err
	}
	return subscription{subscribed}, nil
}

type subscription struct{ inner *nats.Subscription }

func (s subscription) Drain(ctx context.Context) {
	closed := s.inner.StatusChanged(nats.SubscriptionClosed)
	if err := s.inner.Drain(); err != nil {
		return
	}
	select {
	case <-closed:
	case <-ctx.Done():
	}
}

func (s subscription) Close() {
	_ = s.inner.Unsubscribe() // it fails only if the subscription is gone already
}
