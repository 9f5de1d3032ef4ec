package serve

import (
	"os"
	"sync"
)

// heapSlack is how much more garbage a server lets gather between collections than Go would. With
// a small heap, a burst of submissions otherwise spends a sixth of its time collecting.
const heapSlack = 128 << 20

// heapBallast makes the heap look larger by memory that is never touched, unless the operator has tuned the collector.
var heapBallast = sync.OnceValue(func() []byte {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return nil
	}
	return make([]byte, heapSlack)
})
