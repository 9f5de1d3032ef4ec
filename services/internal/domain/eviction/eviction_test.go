package eviction

import (
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

func TestWhoMayEvictWhomByClass(t *testing.T) {
	start := time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)
	protectionEnd := start.Add(time.Hour)
	during, never := start.Add(time.Minute), time.Time{}
	for _, c := range []struct {
		rights Rights
		victim work.Class
		want   time.Time
	}{
		{Rights{Class: work.HP}, work.HP, never},
		{Rights{Class: work.HP}, work.Budgeted, protectionEnd},
		{Rights{Class: work.HP}, work.Spot, during},
		{Rights{Class: work.HP, KeepGuarantees: true}, work.Spot, protectionEnd},
		{Rights{Class: work.Budgeted}, work.Budgeted, never},
		{Rights{Class: work.Budgeted}, work.Spot, protectionEnd},
		{Rights{Class: work.Spot}, work.Spot, never},
		{Rights{Class: work.Spot}, work.Unallocated, during},
		{Rights{Class: work.Unallocated}, work.Unallocated, never},
	} {
		victim := &cluster.Attempt{Job: &cluster.Job{}, StartedAt: start}
		victim.Job.Class, victim.Job.Protection = c.victim, time.Hour
		if got := c.rights.From(victim, during); !got.Equal(c.want) {
			t.Errorf("%s may evict %s from %v, want %v", c.rights.Class, c.victim, got, c.want)
		}
		if got, want := c.rights.Allow(victim, during), c.want.Equal(during); got != want {
			t.Errorf("%s may evict %s now: %v, want %v", c.rights.Class, c.victim, got, want)
		}
	}
}
