package environment

import (
	"slices"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

func TestAKeyIsAsOldAsThisProcessHasSeenIt(t *testing.T) {
	var seen sightings
	now := time.Now()
	fromASlowClock := []work.EnvironmentKey{"1000-A"}
	if settled := seen.settled(fromASlowClock, now); len(settled) > 0 {
		t.Errorf("%v may be erased while its submission is on its way", settled)
	}
	if settled := seen.settled(append(fromASlowClock, "1000-B"), now.Add(inFlight)); !slices.Equal(settled,
		fromASlowClock) {
		t.Errorf("after a minute, %v may be erased", settled)
	}
}
