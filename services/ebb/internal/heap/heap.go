// Package heap tunes the garbage collector for Ebb's short commands and its long-running servers. It changes nothing if
// GOGC or GOMEMLIMIT is set.
package heap

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

const (
	defaultPercent = 100
	// startPercent puts the first collection off from 4 MB to 16 MB.
	startPercent = 400

	// A busy process lets this much more garbage gather than Go would. With a small heap, a burst of submissions would otherwise spend
	// a third of its time collecting.
	slack = 256 << 20
	// A snapshot briefly triples a server's live heap. Go would double that again, so a large heap is collected sooner.
	largeHeap    = 1536 << 20
	largePercent = 30
	// A server that allocates less than quietBytes between two checks has time to give memory back.
	checkEvery = 5 * time.Second
	quietBytes = 16 << 20
	minRelease = 64 << 20
)

var tuned = os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != ""

// ballast makes the heap look larger, by memory that is never touched.
var ballast = sync.OnceValue(func() []byte { return make([]byte, slack) })

// Most commands end before they have used 16 MB, and a collection would add a tenth to their time. This runs as an
// init function because other packages' init functions allocate enough to start one.
func init() {
	if !tuned {
		debug.SetGCPercent(startPercent)
		runtime.AddCleanup(new(*byte), func(percent int) { debug.SetGCPercent(percent) }, defaultPercent)
	}
}

// AllowSlack trades memory for fewer collections, in a process that allocates heavily.
func AllowSlack() {
	if !tuned {
		debug.SetGCPercent(defaultPercent)
		ballast()
	}
}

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
		allocated, live := read("/gc/heap/allocs:bytes"), read("/gc/heap/live:bytes")
		if live > largeHeap {
			debug.SetGCPercent(largePercent)
		} else {
			debug.SetGCPercent(defaultPercent)
		}
		if allocated-lastCheck < quietBytes && allocated-lastRelease > max(minRelease, live/4) {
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
