package progress_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebb-scheduler/ebb/services/simulator/internal/progress"
)

func TestWhatThePersonWhoWaitsSees(t *testing.T) {
	const erase = "\r\x1b[K"
	for name, c := range map[string]struct {
		done     []float64
		terminal bool
		takes    time.Duration
		want     string
	}{
		"a short run says nothing": {[]float64{0.5}, false, time.Second, ""},
		"even on a terminal":       {[]float64{0.5}, true, time.Second, ""},
		"a log gets a line at times": {
			[]float64{0.5}, false, 20 * time.Second, "Simulating: 50% after 2s\nSimulating: 50% after 17s\n",
		},
		"several runs are counted": {
			[]float64{1, 0.999, 0, 0}, false, 3 * time.Second, "Simulating: 49% after 2s, 1 of 4 runs done\n",
		},
		"a terminal's line is redrawn, and erased at the end": {
			[]float64{0.25}, true, 2300 * time.Millisecond, strings.Repeat(erase+"Simulating: 25% after 2s", 2) + erase,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				meter, out := make(progress.Meter, len(c.done)), &strings.Builder{}
				stop := meter.Show("Simulating", out, c.terminal)
				for run, done := range c.done {
					meter.Set(run, done)
				}
				time.Sleep(c.takes) // on the bubble's clock
				stop()
				if got := out.String(); got != c.want {
					t.Errorf("got %q, want %q", got, c.want)
				}
			})
		})
	}
}
