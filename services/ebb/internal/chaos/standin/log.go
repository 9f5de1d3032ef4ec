package standin

import (
	"context"
	"iter"
	"time"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/chaos/virtual"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
)

// Head implements port.Log.
func (c Client) Head(ctx context.Context) (events.Position, error) {
	return ask(ctx, c, keyOf("head"), func() (events.Position, error) { return c.nats.log.Head(context.Background()) })
}

// Size implements port.Log.
func (c Client) Size(ctx context.Context) (uint64, error) {
	return ask(ctx, c, keyOf("size"), func() (uint64, error) { return c.nats.log.Size(context.Background()) })
}

// Get implements port.Log.
func (c Client) Get(ctx context.Context, at events.Position) (events.Entry, error) {
	return ask(ctx, c, keyOf("get").Plus(uint64(at)), func() (events.Entry, error) {
		return c.nats.log.Get(context.Background(), at)
	})
}

// FollowStored implements port.Log. Like NATS, it carries on where it was once a cut link is mended.
func (c Client) FollowStored(ctx context.Context, after events.Position) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		commits, key := make(chan []byte, 1), c.process.Key.And("follow").Plus(uint64(after))
		key = key.Plus(uint64(c.nats.world.Now()))
		pipe := &virtual.Pipe{From: c.nats.Process, To: c.process, Key: key}
		for next := int(after); ; next++ {
			c.process.In(0, key, func() {
				c.nats.whenStored(next, func() {
					if ctx.Err() == nil {
						pipe.Send(func() {
							commits <- c.nats.commits[next]
							c.nats.world.Wake()
						})
					}
				})
			})
			select {
			case data := <-commits:
				if yield(data, nil) {
					continue
				}
			case <-ctx.Done():
				yield(nil, ctx.Err())
			case <-c.process.Context.Done():
				yield(nil, virtual.ErrEnded)
			}
			return
		}
	}
}

func (n *NATS) whenStored(index int, send func()) {
	if index < len(n.commits) {
		send()
	} else {
		n.followers = append(n.followers, send)
	}
}

// Lead implements port.Log.
func (c Client) Lead(ctx context.Context, name string, now time.Time, read events.Mark) (port.Writer, error) {
	w := &writer{client: c, key: keyOf("append", name)}
	var err error
	w.last, err = c.append(ctx, w.key, func() (err error) {
		if w.stored, err = c.nats.log.Lead(context.Background(), name, now, read); err == nil {
			w.epoch = w.stored.Epoch()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return w, nil
}

// A writer knows only what has been acknowledged, which may be less than is stored.
type writer struct {
	client Client
	key    virtual.Key
	stored port.Writer
	epoch  uint64
	last   events.Position
}

func (w *writer) Epoch() uint64         { return w.epoch }
func (w *writer) Last() events.Position { return w.last }

func (w *writer) Append(ctx context.Context, at time.Time, read events.Mark, decided []*ebbv1.Event) error {
	last, err := w.client.append(ctx, w.key, func() error {
		return w.stored.Append(context.Background(), at, read, decided)
	})
	if err == nil {
		w.last = last
	}
	return err
}

func (c Client) append(ctx context.Context, key virtual.Key, store func() error) (events.Position, error) {
	n := c.nats
	return ask(ctx, c, key, func() (events.Position, error) {
		if n.Trap(c.process, BeforeAppend) {
			return 0, context.DeadlineExceeded
		}
		if err := n.writable(); err != nil {
			return 0, err
		}
		if err := store(); err != nil {
			return 0, err
		}
		at, err := n.announce(c.process)
		if n.Trap(c.process, AfterAppend) {
			return 0, context.DeadlineExceeded
		}
		return at, err
	})
}

// announce passes on the commit that has just been stored.
func (n *NATS) announce(by *virtual.Process) (events.Position, error) {
	at := events.Position(len(n.commits) + 1)
	for data, err := range n.log.FollowStored(context.Background(), at-1) {
		if err != nil {
			return 0, err
		}
		n.commits = append(n.commits, data)
		break
	}
	entry, err := events.Decode(at, n.commits[at-1])
	if err != nil {
		return 0, err
	}
	n.Stored(by, entry)
	for _, send := range n.followers {
		send()
	}
	n.followers = nil
	return at, nil
}
