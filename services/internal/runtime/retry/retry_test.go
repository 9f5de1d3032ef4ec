package retry

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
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

func TestWhileOutlastsALongOutageAndReturnsTheLastError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down, refused := errors.New("down"), errors.New("refused")
		isDown := func(err error) bool { return errors.Is(err, down) }
		back := time.Now().Add(time.Hour)
		err := While(t.Context(), isDown, func() error {
			if time.Now().Before(back) {
				return down
			}
			return refused
		})
		if !errors.Is(err, refused) || time.Since(back) > longest {
			t.Errorf("%s after the outage it returned %v", time.Since(back), err)
		}

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if err := While(ctx, isDown, func() error { return down }); !errors.Is(err, down) {
			t.Errorf("when its context ended it returned %v", err)
		}
	})
}
