// Package link implements one end of a session between a client and a worker, with flow control. Each end sends only as
// much as the other has room for, so the agent and the gateways between them never buffer more than one window.
package link

import (
	"errors"
	"slices"
	"sync"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// These are part of the protocol.
const (
	// Window is how many frames may be on their way in each direction.
	Window = 16
	// MaxData is the most bytes that a frame carries.
	MaxData = 32 << 10

	acknowledgeEvery = 4
)

// A Transport carries frames in order. One goroutine may send while another receives.
type Transport interface {
	Send(*ebbv1.SessionFrame) error
	Recv() (*ebbv1.SessionFrame, error)
}

// A Link lasts until its transport fails or is closed. Any goroutines may send, and one may receive.
type Link struct {
	sending   sync.Mutex
	transport Transport
	inFlight  chan struct{}

	received chan *ebbv1.SessionFrame
	taken    int

	done chan struct{}
	err  error
}

// New starts to read from a transport, which it does however slowly the frames are taken.
func New(transport Transport) *Link {
	l := &Link{
		transport: transport, inFlight: make(chan struct{}, Window),
		received: make(chan *ebbv1.SessionFrame, Window), done: make(chan struct{}),
	}
	go func() {
		l.err = l.read()
		close(l.done)
		close(l.received)
	}()
	return l
}

func (l *Link) read() error {
	for {
		frame, err := l.transport.Recv()
		if err != nil {
			return err
		}
		if count := frame.GetAcknowledged(); count > 0 {
			for range min(count, uint32(len(l.inFlight))) {
				<-l.inFlight
			}
			continue
		}
		select {
		case l.received <- frame:
		default:
			return errors.New("the other end of the session sent more than it was given room for")
		}
	}
}

// Done closes when the other end is out of reach. Some of its frames may remain to be received.
func (l *Link) Done() <-chan struct{} { return l.done }

// Send waits until the other end has room for a frame, and sends it.
func (l *Link) Send(frame *ebbv1.SessionFrame) error {
	select {
	case l.inFlight <- struct{}{}:
		return l.send(frame)
	case <-l.done:
		return l.err
	}
}

func (l *Link) send(frame *ebbv1.SessionFrame) error {
	l.sending.Lock()
	defer l.sending.Unlock()
	return l.transport.Send(frame)
}

// Recv returns the next frame, or after the last why the link has ended.
func (l *Link) Recv() (*ebbv1.SessionFrame, error) {
	frame, open := <-l.received
	if !open {
		return nil, l.err
	}
	l.taken++
	if l.taken%acknowledgeEvery == 0 {
		// If the transport has failed, reading from it says why.
		_ = l.send(&ebbv1.SessionFrame{Kind: &ebbv1.SessionFrame_Acknowledged{Acknowledged: acknowledgeEvery}})
	}
	return frame, nil
}

// A Writer sends what is written to it as one kind of frame.
type Writer struct {
	Link  *Link
	Frame func(data []byte) *ebbv1.SessionFrame
}

func (w Writer) Write(data []byte) (written int, _ error) {
	for piece := range slices.Chunk(data, MaxData) {
		if err := w.Link.Send(w.Frame(slices.Clone(piece))); err != nil {
			return written, err
		}
		written += len(piece)
	}
	return written, nil
}
