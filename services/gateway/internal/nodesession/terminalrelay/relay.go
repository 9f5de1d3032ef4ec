// Package terminalrelay connects a client's stream to an agent's stream, which may be on another gateway. It uses core
// NATS, which stores no messages. If a frame is lost, it ends the session.
package terminalrelay

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec/link"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

const (
	heartbeatEvery = 2 * time.Second
	// After this silence the other gateway counts as gone.
	silenceTimeout = 15 * time.Second
	// backlog has room for a window of frames, their acknowledgements and some minutes of heartbeats.
	backlog  = 16 * link.Window
	maxFrame = link.MaxData + 1<<10

	// A message with no body is a heartbeat.
	serialHeader = "Serial"
	lastHeader   = "Last"
)

var errBroken = status.Error(codes.Unavailable, "the connection to the job's node was lost")

// An Agent is what serves sessions: a bridge if it has one, and otherwise a node's own agent.
type Agent struct {
	Node   work.NodeName
	Bridge work.Bridge
}

// Every subject has the agent in it, so an agent can reach no session but those offered to it.
func (a Agent) offers() string {
	if a.Bridge != work.NoBridge {
		return fmt.Sprintf("ebb.session.bridge-%x", string(a.Bridge))
	}
	return fmt.Sprintf("ebb.session.%x", string(a.Node))
}

func (a Agent) subjects(id string) (toClient, toWorker string) {
	session := fmt.Sprintf("%s.%x", a.offers(), id)
	return session + ".client", session + ".worker"
}

// Call offers a session to an agent, and carries the client's frames until either end has gone.
func Call(
	ctx context.Context, conn *nats.Conn, agent Agent, request *ebbv1.SessionRequest, client link.Transport,
) error {
	offer := &ebbv1.SessionOffer{Id: rand.Text(), Request: request}
	data, err := proto.Marshal(offer)
	if err != nil {
		return err
	}
	toClient, toWorker := agent.subjects(offer.GetId())
	return subscribed(conn, toClient, func(inbox <-chan *nats.Msg) error {
		asking, cancel := context.WithTimeout(ctx, silenceTimeout)
		defer cancel()
		if _, err := conn.RequestWithContext(asking, agent.offers(), data); err != nil {
			return status.Errorf(codes.Unavailable, "the agent of node %s is not connected", agent.Node)
		}
		from := &receiver{inbox: inbox}
		// The other gateway listens before it speaks, so nothing that is sent after this is lost.
		if _, err := from.next(ctx); err != nil {
			return errBroken
		}
		return carry(ctx, client, from, &sender{conn: conn, subject: toWorker})
	})
}

// Listen hands on the sessions that are offered to an agent.
func Listen(ctx context.Context, conn *nats.Conn, agent Agent, handle func(*ebbv1.SessionOffer) error) error {
	return subscribed(conn, agent.offers(), func(inbox <-chan *nats.Msg) error {
		for {
			select {
			case msg := <-inbox:
				offer := &ebbv1.SessionOffer{}
				if err := proto.Unmarshal(msg.Data, offer); err != nil {
					return err
				}
				if err := errors.Join(handle(offer), msg.Respond(nil)); err != nil {
					return err
				}
			case <-ctx.Done():
				return status.FromContextError(ctx.Err()).Err()
			}
		}
	})
}

// Answer carries an agent's frames for a session that was offered to it, until either end has gone.
func Answer(ctx context.Context, conn *nats.Conn, agent Agent, id string, stream link.Transport) error {
	toClient, toWorker := agent.subjects(id)
	return subscribed(conn, toWorker, func(inbox <-chan *nats.Msg) error {
		to := &sender{conn: conn, subject: toClient}
		if err := to.send(nil, false); err != nil {
			return errBroken
		}
		return carry(ctx, stream, &receiver{inbox: inbox}, to)
	})
}

func subscribed(conn *nats.Conn, subject string, use func(<-chan *nats.Msg) error) error {
	inbox := make(chan *nats.Msg, backlog)
	subscription, err := conn.ChanSubscribe(subject, inbox)
	if err != nil {
		return status.Error(codes.Unavailable, err.Error())
	}
	defer subscription.Unsubscribe() //nolint:errcheck // it fails only once the connection is closed
	return use(inbox)
}

func carry(ctx context.Context, stream link.Transport, from *receiver, to *sender) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	frames := make(chan []byte)
	go func() { cancel(read(ctx, stream, frames)) }()
	go func() { cancel(to.forward(ctx, frames)) }()
	for {
		frame, err := from.next(ctx)
		if err == nil && frame.GetKind() != nil {
			err = stream.Send(frame)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func read(ctx context.Context, stream link.Transport, frames chan<- []byte) error {
	for ctx.Err() == nil {
		frame, err := stream.Recv()
		if err != nil {
			return err
		}
		data, err := proto.Marshal(frame)
		if err != nil || len(data) > maxFrame {
			return status.Errorf(codes.InvalidArgument, "a frame has %d bytes, expected at most %d of data",
				len(data), link.MaxData)
		}
		select {
		case frames <- data:
		case <-ctx.Done():
		}
	}
	return nil
}

type sender struct {
	conn    *nats.Conn
	subject string
	sent    int
}

func (s *sender) forward(ctx context.Context, frames <-chan []byte) error {
	for beats := time.Tick(heartbeatEvery); ; {
		var data []byte
		select {
		case data = <-frames:
		case <-beats:
		case <-ctx.Done():
			return s.send(nil, true)
		}
		if s.send(data, false) != nil {
			return errBroken
		}
	}
}

func (s *sender) send(data []byte, last bool) error {
	s.sent++
	header := nats.Header{serialHeader: {strconv.Itoa(s.sent)}}
	if last {
		header.Set(lastHeader, "true")
	}
	return s.conn.PublishMsg(&nats.Msg{Subject: s.subject, Header: header, Data: data})
}

type receiver struct {
	inbox    <-chan *nats.Msg
	received int
}

// next returns an empty frame for a heartbeat, and io.EOF once the other end has left.
func (r *receiver) next(ctx context.Context) (*ebbv1.SessionFrame, error) {
	select {
	case msg := <-r.inbox:
		r.received++
		if msg.Header.Get(serialHeader) != strconv.Itoa(r.received) {
			return nil, errBroken
		}
		if msg.Header.Get(lastHeader) != "" {
			return nil, io.EOF
		}
		frame := &ebbv1.SessionFrame{}
		return frame, proto.Unmarshal(msg.Data, frame)
	case <-time.After(silenceTimeout):
		return nil, errBroken
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
