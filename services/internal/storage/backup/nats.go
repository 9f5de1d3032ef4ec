package backup

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ebb-scheduler/ebb/events"
)

// deliverySwitch stays out of a backup, so that a restored cluster sends nothing until an admin says so.
const deliverySwitch = "$KV.EBB_DELIVERY.switch"

// Take writes a backup of a running cluster.
func Take(ctx context.Context, conn *nats.Conn, log *events.Log, w io.Writer) error {
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	// A job's variables are stored before its submission is committed, and erased after its end. So to
	// have those of every job that is unfinished at the head, read them both before and after finding it.
	// A destination's secrets are alike, and few enough to keep in memory.
	variables, secrets := &cursor{js: js, stream: Variables}, &cursor{js: js, stream: Secrets}
	var head events.Position
	var allSecrets []Message
	findHead := func(yield func(Message, error) bool) {
		err := secrets.appendTo(ctx, &allSecrets)
		if err == nil {
			head, err = log.Head(ctx)
		}
		if err == nil {
			err = secrets.appendTo(ctx, &allSecrets)
		}
		if err != nil {
			yield(Message{}, err)
		}
	}
	stream := func(name string) Messages {
		switch name {
		case Variables:
			return concat(variables.rest(ctx), findHead, variables.rest(ctx))
		case Secrets:
			return all(allSecrets)
		}
		return Read(ctx, js, name)
	}
	return write(w, stream, func(export io.Writer) error {
		_, err := log.ExportThrough(ctx, head, export)
		return err
	})
}

// Read yields what a stream holds, afresh each time. A stream that does not exist holds nothing.
func Read(ctx context.Context, js jetstream.JetStream, stream string) Messages {
	return func(yield func(Message, error) bool) { (&cursor{js: js, stream: stream}).rest(ctx)(yield) }
}

// Wanted reports whether a message of one of Streams belongs in a backup. Those with no data are
// what a key-value bucket leaves of a deleted key.
func Wanted(m Message) bool { return m.Subject != deliverySwitch && len(m.Data) > 0 }

// A cursor reads a stream that may have holes.
type cursor struct {
	js     jetstream.JetStream
	stream string
	last   uint64
}

// rest yields the messages after the last that was read, up to the end as it stands when it begins.
func (c *cursor) rest(ctx context.Context) Messages {
	return func(yield func(Message, error) bool) {
		stream, err := c.js.Stream(ctx, c.stream)
		for err == nil && c.last < stream.CachedInfo().State.LastSeq {
			var msg *jetstream.RawStreamMsg
			if msg, err = stream.GetMsg(ctx, c.last+1, jetstream.WithGetMsgSubject(">")); err != nil {
				break
			}
			c.last = msg.Sequence
			if m := (Message{msg.Sequence, msg.Subject, msg.Data}); Wanted(m) && !yield(m, nil) {
				return
			}
		}
		if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) && !errors.Is(err, jetstream.ErrMsgNotFound) {
			yield(Message{}, err)
		}
	}
}

func (c *cursor) appendTo(ctx context.Context, messages *[]Message) error {
	for m, err := range c.rest(ctx) {
		if err != nil {
			return err
		}
		*messages = append(*messages, m)
	}
	return nil
}

func all(messages []Message) Messages {
	return func(yield func(Message, error) bool) {
		for _, m := range messages {
			if !yield(m, nil) {
				return
			}
		}
	}
}

func concat(parts ...Messages) Messages {
	return func(yield func(Message, error) bool) {
		for _, part := range parts {
			for m, err := range part {
				if !yield(m, err) {
					return
				}
			}
		}
	}
}

// PutBack publishes the file's messages into their streams, which must exist.
func (f *File) PutBack(ctx context.Context, conn *nats.Conn) error {
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	for _, name := range Streams {
		for m, err := range f.Stream(name) {
			if err == nil {
				_, err = js.Publish(ctx, m.Subject, m.Data, jetstream.WithExpectStream(name))
			}
			if err != nil {
				return fmt.Errorf("restore the stream %s: %w", name, err)
			}
		}
	}
	return nil
}
