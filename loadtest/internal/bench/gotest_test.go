package bench

import (
	"testing"
	"time"
)

func TestAFigureThatWasNotPrintedIsAnError(t *testing.T) {
	r := parseResults(
		"goos: linux\nBenchmarkDecision/gpus=10000-2 \t1\t0.25 p99-ms\nBenchmarkHalfAYear-2 \t1\t640 peak-MB\nPASS\n")
	if p99, peak := r.duration("gpus=10000", "p99-ms", time.Millisecond), r.value("", "peak-MB"); p99 != 250*time.Microsecond || peak != 640 || r.err != nil {
		t.Errorf("read %v and %v, with the error %v", p99, peak, r.err)
	}
	r.value("gpus=10000", "p50-ms")
	if r.err == nil {
		t.Error("a missing figure passes for zero")
	}
}
