package core_test

import (
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery"
	"github.com/ebb-scheduler/ebb/services/preemptioncost/core"
)

func TestNoOneOrganizationSkewsWhatIsLearnt(t *testing.T) {
	quick := ledgerquery.Habit{Pool: "A", CheckpointEvery: 30 * time.Minute, Restart: time.Minute}
	slow := ledgerquery.Habit{Pool: "A", CheckpointEvery: 2 * time.Hour, Restart: 3 * time.Minute}
	liar := ledgerquery.Habit{Pool: "A", CheckpointEvery: unit.Day, Restart: unit.Day}
	elsewhere := ledgerquery.Habit{Pool: "B", CheckpointEvery: unit.Day, Restart: unit.Day}
	for name, c := range map[string]struct {
		habits         []ledgerquery.Habit
		every, restart time.Duration
	}{
		"too few to learn from": {[]ledgerquery.Habit{quick, liar, elsewhere}, 0, 40 * time.Second},
		"one liar":              {[]ledgerquery.Habit{quick, slow, liar}, 2 * time.Hour, 3 * time.Minute},
		"nothing but liars":     {[]ledgerquery.Habit{liar, liar, liar}, 4 * time.Hour, 15 * time.Minute},
	} {
		model := review(t, config.Ebb, 1, core.Observation{
			Habits: c.habits, Restarts: map[work.Pool]time.Duration{"A": time.Second},
		})
		if model.ReportedEvery != c.every || model.Restart != c.restart+time.Second ||
			model.CheckpointEvery != time.Hour {
			t.Errorf("%s: got %+v, want checkpoints every %v and a restart of %v besides the launch",
				name, model.Terms, c.every, c.restart)
		}
	}
}
