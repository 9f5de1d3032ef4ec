package meter

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func TestAShortRunLeavesTheWindowWhenItShould(t *testing.T) {
	const week = 7 * unit.Day
	var m Meter
	m.Add(start, 8*unit.GPU, week)
	m.Add(start.Add(time.Minute), -8*unit.GPU, week)
	m.Add(start.Add(6*unit.Day), 0, week)
	for after, want := range map[time.Duration]unit.GPUTime{
		week: (8 * unit.GPU).For(time.Minute), week + time.Minute: 0,
	} {
		if now := start.Add(after); m.Between(now.Add(-week), now) != want {
			t.Errorf("after %s the window has %d, want %d", after, m.Between(now.Add(-week), now), want)
		}
	}
}

func TestItAgreesWithAnExactSumInBoundedMemory(t *testing.T) {
	const window, most = 2048 * time.Second, 64 * unit.GPU
	random := rand.New(rand.NewPCG(1, 1))
	var m Meter
	totals := []unit.GPUTime{0} // by second
	for second, odds := 0, 1; second < 50_000; second++ {
		now := start.Add(time.Duration(second) * time.Second)
		if second%3000 == 0 {
			odds = 1 << random.IntN(10)
		}
		if random.IntN(odds) == 0 {
			m.Add(now, unit.GPUs(random.Int64N(int64(most)))-m.GPUs(), window)
		}
		got, want := m.Between(now.Add(-window), now), totals[second]-totals[max(0, second-int(window.Seconds()))]
		if max(got-want, want-got) > most.For(window/resolution) || len(m.marks) > 2*resolution+2 {
			t.Fatalf("at %d s it has %d in %d marks, want %d", second, got, len(m.marks), want)
		}
		totals = append(totals, totals[second]+m.GPUs().For(time.Second))
	}
}
