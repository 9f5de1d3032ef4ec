package view

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestTimelineStopsJustShortOfTheFirstCommitThatReachesATime(t *testing.T) {
	random, c := rand.New(rand.NewPCG(1, 2)), Timeline{Cursor: &Cursor{}, stride: 1}
	times := make([]time.Time, 5*maxMilestones)
	for i := range times {
		times[i] = time.Unix(int64(i/3+random.IntN(50)), 0) // out of order, and with ties
		c.observe(uint64(i+1), times[i])
	}
	if len(c.milestones) >= maxMilestones {
		t.Fatalf("it has %d milestones", len(c.milestones))
	}
	for range 100 {
		wanted := times[random.IntN(len(times))]
		earlier := uint64(slices.IndexFunc(times, func(at time.Time) bool { return !at.Before(wanted) }))
		if got := c.Before(wanted); got > earlier || earlier-got >= c.stride {
			t.Fatalf("it gives position %d with a stride of %d, but the first %d commits are earlier",
				got, c.stride, earlier)
		}
	}
}
