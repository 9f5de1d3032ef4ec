package events

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// readAhead bounds the memory that a slow reader holds.
	readAhead = 2 * MaxCommitSize
	// A reader that misses two heartbeats goes on from another server. The default would take 10 s.
	heartbeat = time.Second
	reopenGap = 200 * time.Millisecond
)

// A cursor reads the stored commits in order, and makes a new consumer whenever its own fails.
// The client's ordered consumer does too, but waits 10 s for each request that an election has
// swallowed, and a gateway acknowledges nothing until it has read the commit.
type cursor struct {
	log  *Log
	next Position

	messages  jetstream.MessagesContext // nil unless there is a consumer
	delivered uint64                    // by that consumer
	stop      context.CancelFunc        // nil until there has been one
}

// read waits for the next commit. Every call must be given the same context.
func (c *cursor) read(ctx context.Context) ([]byte, error) {
	for {
		if err := c.open(ctx); err != nil {
			return nil, fmt.Errorf("read commit %d: %w", c.next, err)
		}
		msg, err := c.messages.Next()
		if err != nil {
			c.close()
			continue
		}
		meta, err := msg.Metadata()
		if err != nil {
			return nil, fmt.Errorf("read commit %d: %w", c.next, err)
		}
		c.delivered++
		switch got := Position(meta.Sequence.Stream); {
		case meta.Sequence.Consumer != c.delivered: // some were lost on their way
			c.close()
		case got > c.next:
			return nil, &DamageError{c.next, got - 1, fmt.Sprintf("the next that NATS holds is commit %d", got)}
		case got == c.next:
			c.next++
			return msg.Data(), nil
		}
	}
}

func (c *cursor) close() {
	if c.messages != nil {
		c.stop()
		c.messages = nil
	}
}

// open makes sure of a consumer. Once the log has been read, any refusal is taken for a passing one.
func (c *cursor) open(ctx context.Context) error {
	for c.messages == nil && ctx.Err() == nil {
		switch err := c.subscribe(ctx); {
		case err == nil:
		case c.log.js.Conn().IsClosed():
			return nats.ErrConnectionClosed
		case c.stop == nil && !Transient(err):
			return err
		default:
			select {
			case <-time.After(reopenGap):
			case <-ctx.Done():
			}
		}
	}
	return ctx.Err()
}

func (c *cursor) subscribe(ctx context.Context) error {
	conn := c.log.js.Conn()
	if !conn.IsConnected() {
		return nats.ErrDisconnected // or the requests would pile up, and each make a consumer later
	}
	asking, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	consumer, err := c.log.stream.CreateConsumer(asking, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: uint64(c.next),
		AckPolicy: jetstream.AckNonePolicy, Replicas: 1, MemoryStorage: true, InactiveThreshold: time.Minute,
	})
	if err != nil {
		return err
	}
	// What was on its way when a connection broke is lost, and no later commit may come to show the gap.
	reconnected := conn.StatusChanged(nats.CONNECTED)
	messages, err := consumer.Messages(jetstream.PullMaxBytes(readAhead), jetstream.PullHeartbeat(heartbeat),
		jetstream.WithMessagesErrOnMissingHeartbeat(true))
	if err != nil {
		conn.RemoveStatusListener(reconnected)
		return err
	}
	ctx, c.stop = context.WithCancel(ctx)
	c.messages, c.delivered = messages, 0
	go func() {
		defer conn.RemoveStatusListener(reconnected)
		defer messages.Stop()
		select {
		case <-reconnected:
		case <-ctx.Done():
		}
	}()
	return nil
}
