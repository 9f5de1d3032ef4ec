// Package terminal provides the pseudo-terminal of an interactive job. Clients can attach and detach, one at a time.
// Recent output is kept for the next client, in memory only.
package terminal

import (
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/codec/link"
)

const (
	// kept covers all that can be on its way to a client, so one that reconnects misses none of that.
	kept = 1 << 20
	// replayed is what a new client is shown.
	replayed = 64 << 10
	// The job's output waits while an attached client is this far behind.
	maxUnsent = kept - (link.Window+2)*link.MaxData
)

// A Terminal is safe for concurrent use.
type Terminal struct {
	PTY
	keys chan []byte

	mu       sync.Mutex
	changed  *sync.Cond
	recent   []byte
	start    int64     // the offset of recent
	client   *client   // nil while nobody is attached
	closesAt time.Time // zero until the job has been given notice
	ended    bool      // there will be no more output
	seenOut  chan struct{}
}

type client struct {
	next   int64
	warned time.Time
	gone   bool
}

// New starts to keep what a pseudo-terminal shows.
func New(p PTY) *Terminal {
	t := &Terminal{PTY: p, keys: make(chan []byte), seenOut: make(chan struct{}, 1)}
	t.changed = sync.NewCond(&t.mu)
	go t.record()
	go func() {
		for keys := range t.keys {
			_, _ = p.Master.Write(keys) // it fails once nothing is left to read them
		}
	}()
	return t
}

func (t *Terminal) update(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
	t.changed.Broadcast()
}

func (t *Terminal) end() int64 { return t.start + int64(len(t.recent)) }

func (t *Terminal) record() {
	buffer := make([]byte, link.MaxData)
	for err := error(nil); err == nil; {
		var n int
		n, err = t.Master.Read(buffer)
		t.update(func() {
			for t.client != nil && t.end()-t.client.next > maxUnsent {
				t.changed.Wait()
			}
			t.recent, t.ended = append(t.recent, buffer[:n]...), err != nil
			excess := max(0, len(t.recent)-kept)
			t.recent, t.start = t.recent[excess:], t.start+int64(excess)
		})
	}
}

// Serve attaches a client in place of any other, and returns when it has gone or has been sent all.
func (t *Terminal) Serve(request *ebbv1.SessionRequest, l *link.Link) {
	c := &client{}
	t.update(func() {
		c.next = t.end() - replayed
		if request.Offset != nil {
			c.next = request.GetOffset()
		}
		c.next, t.client = min(max(c.next, t.start), t.end()), c
	})
	defer t.update(func() {
		if t.client == c {
			t.client = nil
		}
	})
	if request.GetTerminal() != nil {
		t.Resize(codec.DecodeTerminalSize(request.GetTerminal()))
	}
	go t.takeKeys(l)
	go func() {
		<-l.Done()
		t.update(func() { c.gone = true })
	}()
	for frame := link.Opened(c.next); frame != nil && l.Send(frame) == nil && frame.GetRefusal() == ""; frame = t.nextFrame(c) {
		if frame.GetEnd() != nil {
			<-l.Done() // so the client has it
			select {
			case t.seenOut <- struct{}{}:
			default:
			}
			return
		}
	}
}

func (t *Terminal) takeKeys(l *link.Link) {
	for frame, err := l.Recv(); err == nil; frame, err = l.Recv() {
		if size := frame.GetResize(); size != nil {
			t.Resize(codec.DecodeTerminalSize(size))
			continue
		}
		select {
		case t.keys <- frame.GetInput():
		case <-l.Done():
			return
		}
	}
}

// nextFrame waits for something to tell a client. It returns nil if that has gone.
func (t *Terminal) nextFrame(c *client) *ebbv1.SessionFrame {
	t.mu.Lock()
	defer t.mu.Unlock()
	for ; !c.gone; t.changed.Wait() {
		if t.client != c {
			return link.Refusal("the terminal has been attached elsewhere")
		}
		switch unsent := t.recent[c.next-t.start:]; {
		case len(unsent) > 0 && (c.warned.Equal(t.closesAt) || len(unsent) <= replayed): // only a flood yields to a warning
			unsent = unsent[:min(len(unsent), link.MaxData)]
			c.next += int64(len(unsent))
			t.changed.Broadcast()
			return link.Output(slices.Clone(unsent))
		case !c.warned.Equal(t.closesAt):
			c.warned = t.closesAt
			return &ebbv1.SessionFrame{
				Kind: &ebbv1.SessionFrame_ClosesIn{ClosesIn: durationpb.New(max(0, time.Until(t.closesAt)))},
			}
		case t.ended:
			return link.End(0)
		}
	}
	return nil
}

// Warn tells whoever is attached, or attaches later, when the terminal will close.
func (t *Terminal) Warn(closesAt time.Time) { t.update(func() { t.closesAt = closesAt }) }

// Screen returns what a new client would be shown.
func (t *Terminal) Screen() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.recent[max(0, len(t.recent)-replayed):])
}

// Attached reports whether a client is attached.
func (t *Terminal) Attached() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.client != nil
}

// Linger waits a while for a client to see the last of the output. A short command ends before any has attached.
func (t *Terminal) Linger(most time.Duration) {
	select {
	case <-t.seenOut:
	case <-time.After(most):
	}
}
