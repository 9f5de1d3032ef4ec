// Package virtual runs ordinary goroutines on simulated machines, in simulated time, so that a seed determines
// everything that happens.
//
// A World runs inside a testing/synctest bubble. A process can affect the outside only by posting an event, and it then
// blocks. The world runs one event at a time, and waits until every goroutine has blocked again before it runs the
// next. Concurrent goroutines may post events in any order, so the world sorts events by a Key that is derived from
// their content. Random numbers are derived from that key too.
package virtual

import (
	"container/heap"
	"encoding/binary"
	"hash/fnv"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"
)

// A Key identifies what an event is about. Events with the same time and key run together.
type Key uint64

// And returns the key of something more particular.
func (k Key) And(detail string) Key {
	hash := fnv.New64a()
	_, _ = hash.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(k)), detail...))
	return Key(hash.Sum64())
}

// Plus is And for a number.
func (k Key) Plus(n uint64) Key { return (k^Key(n))*0x9e3779b97f4a7c15 + 1 }

// An Event is something that will happen.
type Event struct {
	at        time.Duration
	key       Key
	serial    uint64
	run       func()
	cancelled atomic.Bool
}

// Cancel keeps the event from happening.
func (e *Event) Cancel() { e.cancelled.Store(true) }

// A World is some hosts, the network between them, and the events to come.
type World struct {
	// Panicked is told of a panic in a goroutine that Process.Go has started.
	Panicked func(error)

	seed  uint64
	began time.Time
	cuts  map[link]int
	// awake is whether an event has woken a goroutine since the world last waited.
	awake bool

	mu     sync.Mutex
	queue  queue
	serial uint64
	posted chan struct{}
}

// NewWorld returns a world that begins now. It must be made and run inside one bubble.
func NewWorld(seed uint64) *World {
	return &World{seed: seed, began: time.Now(), cuts: map[link]int{}, posted: make(chan struct{}, 1)}
}

// Now returns the true time since the world began.
func (w *World) Now() time.Duration { return time.Since(w.began) }

// Date returns the true date and time.
func (w *World) Date() time.Time { return w.began.UTC().Add(w.Now()) }

// Dice returns random numbers that depend only on the seed, the key and the time.
func (w *World) Dice(key Key) Dice { return NewDice(uint64(key.Plus(w.seed)), uint64(w.Now())) }

// After schedules an event. Any goroutine may call it, but only the world's own runs the function.
func (w *World) After(d time.Duration, key Key, run func()) *Event {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.serial++
	e := &Event{at: w.Now() + max(0, d), key: key, serial: w.serial, run: run}
	heap.Push(&w.queue, e)
	select {
	case w.posted <- struct{}{}:
	default:
	}
	return e
}

// Wake must be called by an event that starts or unblocks a goroutine.
func (w *World) Wake() { w.awake = true }

// Settle returns once the goroutines that have been woken are blocked again.
func (w *World) Settle() {
	if w.awake {
		w.awake = false
		synctest.Wait()
	}
}

// Run runs events until it is done, or the time has reached a limit.
func (w *World) Run(limit time.Duration, done func() bool) {
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	var due []*Event
	for w.Wake(); ; {
		w.Settle()
		if done() || w.Now() >= limit {
			return
		}
		var next time.Duration
		due, next = w.takeDue(due[:0], limit)
		for _, e := range due {
			e.run()
		}
		if len(due) == 0 {
			alarm.Reset(next - w.Now())
			select {
			case <-alarm.C:
			case <-w.posted: // by code that waited on a timer of the standard library
			}
			w.Wake()
		}
	}
}

// takeDue removes the first events if their time has come, and otherwise returns when it will.
func (w *World) takeDue(due []*Event, limit time.Duration) (_ []*Event, next time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	select {
	case <-w.posted:
	default:
	}
	for now := w.Now(); len(w.queue) > 0; heap.Pop(&w.queue) {
		switch e := w.queue[0]; {
		case e.cancelled.Load():
		case e.at > now, len(due) > 0 && e.key != due[0].key:
			return due, min(e.at, limit)
		default:
			due = append(due, e)
		}
	}
	return due, limit
}

type queue []*Event

func (q queue) Len() int      { return len(q) }
func (q queue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *queue) Push(e any)   { *q = append(*q, e.(*Event)) }

func (q queue) Less(i, j int) bool {
	if a, b := q[i], q[j]; a.at == b.at {
		return a.key < b.key || (a.key == b.key && a.serial < b.serial)
	}
	return q[i].at < q[j].at
}

func (q *queue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
