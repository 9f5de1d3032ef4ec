package admission

import (
	"testing"
	"time"
)

func TestEachUserHasABucketUntilItIsFullAgain(t *testing.T) {
	var r Rates
	now := time.Unix(1e9, 0)
	for i, want := range []time.Duration{0, 0, time.Second / 4, time.Second / 4} {
		if wait := r.Take("ada", 4, 2, now); wait != want {
			t.Errorf("request %d waits %s, want %s", i, wait, want)
		}
	}
	if r.Take("sam", 4, 2, now) != 0 || r.Take("ada", 4, 2, now.Add(time.Second/4)) != 0 {
		t.Error("another user, or one who has waited, is refused")
	}
	r.Take("mia", 4, 2, now.Add(time.Hour))
	if len(r.buckets) != 1 {
		t.Errorf("%d buckets are kept, want 1", len(r.buckets))
	}
}
