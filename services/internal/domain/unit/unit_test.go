package unit_test

import (
	"math"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0s": 0, "45s": 45 * time.Second, "1h30m": 90 * time.Minute, "7d": 168 * time.Hour,
		"1d12h": 36 * time.Hour, "1m1.5s": 61500 * time.Millisecond,
	} {
		if got, err := unit.ParseDuration(text); got != want || err != nil || unit.FormatDuration(want) != text {
			t.Errorf("%s reads as %v, %v and writes as %s", text, got, err, unit.FormatDuration(want))
		}
	}
	for _, text := range []string{"", "90", "d", "-1h", "1d-1h", "1h2d", "4000d", "3650d1s", "99999999999999999999d"} {
		if got, err := unit.ParseDuration(text); err == nil {
			t.Errorf("%q reads as %v", text, got)
		}
	}
}

func TestSizes(t *testing.T) {
	for text, want := range map[string]unit.Bytes{
		"0": 0, "64G": 64 << 30, "1.5TiB": 3 << 39, "512mb": 512 << 20, "2 Gi": 2 << 30,
	} {
		if got, err := unit.ParseBytes(text); got != want || err != nil {
			t.Errorf("%s reads as %d, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "64", "G", "-1G", "9999999T", "1e3G"} {
		if got, err := unit.ParseBytes(text); err == nil {
			t.Errorf("%q reads as %v", text, got)
		}
	}
	if got := (1536 * unit.MiB).String(); got != "1.5G" {
		t.Errorf("1536M writes as %s", got)
	}
}

func TestCountsFromTheOutside(t *testing.T) {
	if got, ok := unit.GPUsOf(0.6); got != 600 || !ok || got.String() != "0.6" || (-got).String() != "-0.6" {
		t.Errorf("0.6 is %d, %v", got, ok)
	}
	for _, count := range []float64{-1, 0.0001, 1e18, math.NaN(), math.Inf(1)} {
		if got, ok := unit.GPUsOf(count); ok {
			t.Errorf("%v is accepted as %v", count, got)
		}
	}
}
