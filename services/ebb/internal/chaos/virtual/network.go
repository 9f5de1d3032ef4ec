package virtual

import (
	"context"
	"errors"
	"time"
)

// Noise is the chance of each thing that may happen to a message to or from a host.
type Noise struct{ Loss, Lateness, Repetition float64 }

// MaxLateness is the longest that a late message takes.
const MaxLateness = 25 * time.Second

// A link is one direction between two hosts. A nil host stands for any.
type link struct{ from, to *Host }

// Cut drops the messages from one host to another until the returned function is called. A nil host stands for any.
func (w *World) Cut(from, to *Host) (mend func()) {
	w.cuts[link{from, to}]++
	return func() {
		w.cuts[link{from, to}]--
		if w.cuts[link{from, to}] == 0 {
			delete(w.cuts, link{from, to})
		}
	}
}

// Reaches reports whether messages get from one host to another.
func (w *World) Reaches(from, to *Host) bool {
	return len(w.cuts) == 0 || w.cuts[link{from, to}]+w.cuts[link{from, nil}]+w.cuts[link{nil, to}] == 0
}

// Latency returns how long a message takes. A late one is overtaken by those that follow.
func (w *World) Latency(from, to *Host, key Key) time.Duration {
	dice := w.Dice(key)
	if dice.Chance(from.Noise.Lateness + to.Noise.Lateness) {
		return dice.Between(0, Pick(dice, 100*time.Millisecond, 3*time.Second, MaxLateness))
	}
	return dice.Between(100*time.Microsecond, 2*time.Millisecond)
}

// Send carries a message, which may be lost or late. Deliver is its arrival.
func (w *World) Send(from, to *Process, key Key, deliver func()) {
	loss := from.Noise.Loss + to.Noise.Loss
	if w.Reaches(from.Host, to.Host) && (loss == 0 || !w.Dice(key.Plus(1)).Chance(loss)) {
		to.In(w.Latency(from.Host, to.Host, key), key, deliver)
	}
}

// ErrEnded is what a process's calls return once it has been killed.
var ErrEnded = errors.New("the process has ended")

// A Request is what one process asks of another.
type Request[T any] struct {
	To  *Host
	Key Key
	// Timeout is zero to wait for as long as the context lasts.
	Timeout time.Duration
	// Serve is the event of the request's arrival. It, or a later event, may answer.
	Serve func(answer func(T, error))
}

// Call sends a request from one of a process's goroutines, and waits for the answer.
func Call[T any](ctx context.Context, from *Process, r Request[T]) (T, error) {
	type result struct {
		value T
		err   error
	}
	w, key, results := from.world, r.Key.Plus(uint64(from.Key)), make(chan result, 1)
	finish := func(r result) {
		select {
		case results <- r:
			w.Wake()
		default:
		}
	}
	from.In(0, key, func() {
		if ctx.Err() != nil { // whether the call was made at all was then a matter of chance
			return
		}
		timeout := &Event{}
		if r.Timeout > 0 {
			timeout = from.In(r.Timeout, key, func() { finish(result{err: context.DeadlineExceeded}) })
		}
		server := r.To.Process
		w.Send(from, server, key, func() {
			r.Serve(func(value T, err error) {
				w.Send(server, from, key, func() {
					timeout.Cancel()
					finish(result{value, err})
				})
			})
		})
	})
	var none T
	select {
	case r := <-results:
		return r.value, r.err
	case <-ctx.Done():
		return none, ctx.Err()
	case <-from.Context.Done():
		return none, ErrEnded
	}
}

// A Pipe is one direction of a connection. Its messages arrive in order, and wait while the link is cut.
type Pipe struct {
	From, To *Process
	Key      Key

	waiting []func()
	closed  bool
}

// retransmitEvery is how often a pipe tries a link that is cut.
const retransmitEvery = time.Second

// Send adds a message, of which deliver is the arrival.
func (p *Pipe) Send(deliver func()) {
	p.waiting = append(p.waiting, deliver)
	if len(p.waiting) == 1 {
		p.transmit()
	}
}

// Close drops the messages that have not arrived, and any later ones.
func (p *Pipe) Close() { p.closed = true }

func (p *Pipe) transmit() {
	switch w := p.From.world; {
	case p.closed:
	case !w.Reaches(p.From.Host, p.To.Host):
		p.From.In(retransmitEvery, p.Key, p.transmit)
	default:
		p.To.In(w.Latency(p.From.Host, p.To.Host, p.Key), p.Key, p.arrive)
	}
}

func (p *Pipe) arrive() {
	if p.closed {
		return
	}
	deliver := p.waiting[0]
	p.waiting = p.waiting[1:]
	if len(p.waiting) > 0 {
		p.transmit()
	}
	deliver()
}
