// Package progress shows the user the progress of a set of simulation runs.
package progress

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

const (
	quietFor    = 2 * time.Second
	redrawEvery = 250 * time.Millisecond
	logEvery    = 15 * time.Second
	eraseLine   = "\r\x1b[K"
	whole       = 1000
)

// A Meter holds how much of each run is done, in thousandths.
type Meter []atomic.Int32

// Set records the share of a run that is done.
func (m Meter) Set(run int, done float64) { m[run].Store(int32(done * whole)) }

// Show reports until it is stopped, and says nothing if that is soon. On a terminal it redraws one
// line and erases it at the end; elsewhere it writes a plain line now and then.
func (m Meter) Show(doing string, w io.Writer, terminal bool) (stop func()) {
	began, stopped := time.Now(), make(chan struct{})
	before, after, every := "", "\n", logEvery
	if terminal {
		before, after, every = eraseLine, "", redrawEvery
	}
	var showing sync.WaitGroup
	showing.Go(func() {
		for pause, shown := quietFor, false; ; pause, shown = every, true {
			select {
			case <-time.After(pause):
				fmt.Fprint(w, before, m.describe(doing, time.Since(began)), after)
			case <-stopped:
				if shown {
					fmt.Fprint(w, before)
				}
				return
			}
		}
	})
	return func() {
		close(stopped)
		showing.Wait()
	}
}

func (m Meter) describe(doing string, elapsed time.Duration) string {
	var sum, finished int
	for i := range m {
		done := int(m[i].Load())
		sum, finished = sum+done, finished+done/whole
	}
	text := fmt.Sprintf("%s: %d%% after %s",
		doing, 100*sum/(whole*len(m)), unit.FormatDuration(elapsed.Round(time.Second)))
	if len(m) > 1 {
		text += fmt.Sprintf(", %d of %d runs done", finished, len(m))
	}
	return text
}
