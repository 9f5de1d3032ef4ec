package core

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cost"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

const (
	// With this many organizations, no single one can move the median beyond what the others report.
	quorum = 3
	// A pool's reported interval is taken as at most this many of the cluster's default.
	maxIntervals = 4
)

// learn corrects the terms that the config implies by what has happened in a pool.
func learn(terms cost.Terms, pool work.Pool, o Observation) cost.Terms {
	var intervals, restarts []time.Duration
	for _, h := range o.Habits {
		if h.Pool == pool && h.CheckpointEvery > 0 {
			intervals = append(intervals, h.CheckpointEvery)
		}
		if h.Pool == pool && h.Restart > 0 {
			restarts = append(restarts, h.Restart)
		}
	}
	if len(intervals) >= quorum {
		terms.ReportedEvery = min(median(intervals), maxIntervals*terms.CheckpointEvery)
	}
	if len(restarts) >= quorum {
		terms.Restart = min(median(restarts), cost.MaxRestart)
	}
	terms.Launch = o.Restarts[pool].Round(time.Second)
	terms.Restart += terms.Launch
	return terms
}

func median(spans []time.Duration) time.Duration {
	slices.Sort(spans)
	return spans[(len(spans)-1)/2].Round(time.Second)
}
