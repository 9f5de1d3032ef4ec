package shell

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/ebb-scheduler/ebb/services/internal/runtime/observe"
)

const (
	// A command that does not fit in the inbox is put off.
	inboxCommands = 16 << 10
	inboxBytes    = 64 << 20
	// A batch of commands stops growing at either limit, which keeps its commit within the log's.
	batchCommands = 1024
	batchBytes    = 512 << 10
)

// An inbox holds the commands that wait for a leader.
type inbox struct {
	waiting      chan *nats.Msg
	bytes        atomic.Int64
	subscription *nats.Subscription // nil if the service takes no commands
}

func (t *term) openInbox() (_ *inbox, err error) {
	in := &inbox{}
	if _, ok := t.service.(Handler); !ok {
		return in, nil
	}
	in.waiting = make(chan *nats.Msg, inboxCommands)
	in.subscription, err = t.Conn.Subscribe(t.Name.Subject(), func(msg *nats.Msg) {
		// Without the lease this process cannot say that the command was not carried out.
		if !in.take(msg) && t.lease.Held() {
			putOffs.Add(observe.Part(t.Name), 1)
			t.answer(msg, t.Name.Busy())
		}
	})
	if err != nil {
		return nil, fmt.Errorf("take commands: %w", err)
	}
	return in, nil
}

// take is called from one goroutine, so the room that it sees can only grow.
func (in *inbox) take(msg *nats.Msg) bool {
	size := int64(len(msg.Data))
	if len(in.waiting) == cap(in.waiting) || in.bytes.Load()+size > inboxBytes {
		return false
	}
	in.bytes.Add(size)
	in.waiting <- msg
	return true
}

// batch is group commit: the commands that arrived during one write share the next.
func (in *inbox) batch(first *nats.Msg, alone bool) []*nats.Msg {
	batch, size := []*nats.Msg{first}, len(first.Data)
	for !alone && len(in.waiting) > 0 && len(batch) < batchCommands && size < batchBytes {
		msg := <-in.waiting
		batch, size = append(batch, msg), size+len(msg.Data)
	}
	in.bytes.Add(-int64(size))
	return batch
}

// close takes the commands that are on their way, and no more. NATS tells later callers that
// nobody listens, and they wait for the next leader.
func (in *inbox) close(ctx context.Context) {
	if in.subscription == nil {
		return
	}
	closed := in.subscription.StatusChanged(nats.SubscriptionClosed)
	if in.subscription.Drain() == nil {
		select {
		case <-closed:
		case <-ctx.Done():
		}
	}
}

// abandon leaves what waits unanswered.
func (in *inbox) abandon() {
	if in.subscription != nil {
		_ = in.subscription.Unsubscribe() // it fails only if the subscription is gone already
	}
}
