package invariant_test

import (
	"strings"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/verify/invariant"
)

func TestBadReportsAreCaught(t *testing.T) {
	saved := func(after, interval time.Duration) event.Event {
		return event.AttemptCheckpointed{
			Attempt: first(spot), At: noon.Add(after), Pool: "A", Organization: 1, Interval: interval,
		}
	}
	lost := func(d time.Duration) event.Event {
		end := noon.Add(5 * time.Minute)
		return event.AttemptEnded{LostWork: &d, Run: work.Run{
			Attempt: first(spot), Outcome: work.NodeLost, Terms: terms(work.Spot), PlacedAt: noon, StartedAt: noon,
			NoticeAt: end, EndedAt: end,
		}}
	}
	for want, events := range map[string][]event.Event{
		"":                           {saved(0, 0), saved(time.Minute, time.Minute), lost(4 * time.Minute)},
		"checkpoint outside its run": {saved(time.Hour, 0)},
		"too soon":                   {saved(0, 0), saved(time.Second, time.Second)},
		"misstates the time":         {saved(0, time.Hour)},
		"misstates the work":         {saved(0, 0), lost(0)},
		"work outside its run": {
			event.AttemptBeganWork{Attempt: first(spot), Pool: "A", Organization: 1, Restart: time.Hour},
		},
		"another pool": {event.AttemptBeganWork{Attempt: first(spot), Pool: "B", Organization: 1}},
	} {
		checker := invariant.New()
		if err := checker.Check(event.Commit{Position: 1, Time: noon, Events: scene()}); err != nil {
			t.Fatal(err)
		}
		err := checker.Check(event.Commit{Position: 2, Time: noon.Add(5 * time.Minute), Events: events})
		if (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
