package follow

import (
	"bytes"
	"sync"
	"weak"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
)

// recent lets the services of one process, which follow the log in step, decode each commit once between them.
var recent decodings

// decodings remembers the last commit in each slot, but only until the next garbage collection.
type decodings struct {
	mu    sync.Mutex
	slots [4 * feedBuffer]weak.Pointer[decoding]
}

type decoding struct {
	at     events.Position
	data   []byte
	record func() Record
}

func (all *decodings) decode(at events.Position, data []byte) Record {
	all.mu.Lock()
	slot := &all.slots[at%events.Position(len(all.slots))]
	d := slot.Value()
	if d == nil || d.at != at || !bytes.Equal(d.data, data) { // a process may follow several logs
		d = &decoding{at: at, data: data, record: sync.OnceValue(func() Record { return decode(at, data) })}
		*slot = weak.Make(d)
	}
	all.mu.Unlock()
	return d.record()
}

func decode(at events.Position, data []byte) (d Record) {
	d.Entry, d.Err = events.Decode(at, data)
	if d.Err == nil {
		d.Commit, d.Err = codec.DecodeCommit(d.Entry)
	}
	return d
}
