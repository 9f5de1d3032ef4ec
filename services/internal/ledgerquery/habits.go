package ledgerquery

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Habit is what one organization's jobs have reported in one pool. Each is a mean, or 0 if there
// were no such reports.
type Habit struct {
	Pool            work.Pool
	Organization    work.BudgetID
	CheckpointEvery time.Duration
	Restart         time.Duration // from start to working
}

// Habits returns what was reported after a time, by pool and organization.
func (m *Memory) Habits(_ context.Context, asOf uint64, after time.Time) ([]Habit, error) {
	if asOf > m.position {
		return nil, ErrStale
	}
	type means struct{ checkpointEvery, restart mean }
	tenants := map[Habit]means{}
	for _, r := range m.reports.between(after, asOf) {
		key := Habit{Pool: r.value.Pool, Organization: r.value.Organization}
		t := tenants[key]
		tenants[key] = means{t.checkpointEvery.with(r.value.CheckpointEvery), t.restart.with(r.value.Restart)}
	}
	habits := slices.SortedFunc(maps.Keys(tenants), func(a, b Habit) int {
		return cmp.Or(cmp.Compare(a.Pool, b.Pool), cmp.Compare(a.Organization, b.Organization))
	})
	for i, key := range habits {
		habits[i].CheckpointEvery, habits[i].Restart = tenants[key].checkpointEvery.value(),
			tenants[key].restart.value()
	}
	return habits, nil
}

// A mean is that of the spans above zero.
type mean struct{ sum, count time.Duration }

func (m mean) with(span time.Duration) mean {
	if span <= 0 {
		return m
	}
	return mean{m.sum + span, m.count + 1}
}

func (m mean) value() time.Duration { return m.sum / max(1, m.count) }
