package shell

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/ebb-scheduler/ebb/services/internal/runtime/observe"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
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
	waiting      chan *port.Message
	bytes        atomic.Int64
	subscription port.Subscription // nil if the service takes no commands
}

func (t *term) openInbox() (_ *inbox, err error) {
	in := &inbox{}
	if _, ok := t.service.(Handler); !ok {
		return in, nil
	}
	in.waiting = make(chan *port.Message, inboxCommands)
	in.subscription, err = t.Bus.Subscribe(t.Name.Subject(), func(msg *port.Message) {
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
func (in *inbox) take(msg *port.Message) bool {
	size := int64(len(msg.Data))
	if len(in.waiting) == cap(in.waiting) || in.bytes.Load()+size > inboxBytes {
		return false
	}
	in.bytes.Add(size)
	in.waiting <- msg
	return true
}

// batch is group commit: the commands that arrived during one write share the next.
func (in *inbox) batch(first *port.Message, alone bool) []*port.Message {
	batch, size := []*port.Message{first}, len(first.Data)
	for !alone && len(in.waiting) > 0 && len(batch) < batchCommands && size < batchBytes {
		msg := <-in.waiting
		batch, size = append(batch, msg), size+len(msg.Data)
	}
	in.bytes.Add(-int64(size))
	return batch
}

// close takes the commands that are on their way, and no more. The bus tells later callers that
// nobody listens, and they wait for the next leader.
func (in *inbox) close(ctx context.Context) {
	if in.subscription != nil {
		in.subscription.Drain(ctx)
	}
}

// abandon leaves what waits unanswered.
func (in *inbox) abandon() {
	if in.subscription != nil {
		in.subscription.Close()
	}
}
