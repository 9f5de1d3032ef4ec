// Package heap tunes the garbage collector for Ebb's two kinds of process. It changes nothing if GOGC or GOMEMLIMIT is set.
package heap

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"
)

const (
	defaultPercent = 100
	// startPercent puts the first collection off from 4 MB to 16 MB.
	startPercent = 400

	// A busy process lets at least this much garbage gather. With a small heap, a burst of submissions would otherwise spend
	// a third of its time collecting.
	minSlack = 256 << 20
	// A server that allocates less than quietBytes between two checks has time to give memory back.
	checkEvery = 5 * time.Second
	quietBytes = 16 << 20
	minRelease = 64 << 20
)

var (
	tuned = os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != ""
	busy  atomic.Bool
)

// Most commands end before they have used 16 MB, and a collection would add a tenth to their time. This runs as an
// init function because other packages' init functions allocate enough to start one.
func init() {
	if !tuned {
		debug.SetGCPercent(startPercent)
		afterCollection()
	}
}

// afterCollection sets the collector's target again each time that it has run.
func afterCollection() {
	runtime.AddCleanup(new(*byte), func(struct{}) {
		percent := uint64(defaultPercent)
		if busy.Load() {
			percent = max(percent, 100*minSlack/max(read("/gc/heap/live:bytes"), 4<<20))
		}
		debug.SetGCPercent(int(percent))
		afterCollection()
	}, struct{}{})
}

// AllowSlack trades memory for fewer collections, in a process that allocates heavily.
func AllowSlack() { busy.Store(true) }

// Serve tunes the heap for a server until the context ends. After a burst of work, such as cancelling a long queue,
// it returns free memory to the system. Go would take many minutes to do that in a quiet process.
func Serve(ctx context.Context) {
	if tuned {
		return
	}
	AllowSlack()
	ticks := time.NewTicker(checkEvery)
	defer ticks.Stop()
	var lastCheck, lastRelease uint64
	for {
		select {
		case <-ticks.C:
		case <-ctx.Done():
			return
		}
		allocated := read("/gc/heap/allocs:bytes")
		if allocated-lastCheck < quietBytes && allocated-lastRelease > max(minRelease, read("/gc/heap/live:bytes")/4) {
			debug.FreeOSMemory()
			lastRelease = allocated
		}
		lastCheck = allocated
	}
}

func read(metric string) uint64 {
	sample := []metrics.Sample{{Name: metric}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
