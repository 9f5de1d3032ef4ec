package retry

import (
	"slices"
	"testing"
	"time"
)

func TestClientsThatFailTogetherRetryAtDifferentTimes(t *testing.T) {
	var delays []time.Duration
	for range 200 {
		var b Backoff
		for range 10 {
			b.Next()
		}
		delays = append(delays, b.Next())
		b.Reset()
		if first := b.Next(); first > 2*shortest {
			t.Fatalf("the first delay after a reset is %s", first)
		}
	}
	if least, most := slices.Min(delays), slices.Max(delays); most-least < time.Second || most > longest {
		t.Errorf("the delays range from %s to %s, want a spread of a second or more below %s", least, most, longest)
	}
}
