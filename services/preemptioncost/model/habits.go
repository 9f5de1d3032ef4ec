// Package model works out a pool's cost model: its terms from what jobs report and how long restarts take, and
// each node's health from its evictions. Package cost turns a model into the price of one eviction.
package model

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cost"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery"
)

const (
	// With this many organizations, no single one can move the median beyond what the others report.
	quorum = 3
	// A pool's reported interval is taken as at most this many of the cluster's default.
	maxIntervals = 4
)

// Learn corrects the terms that the config implies by what a pool's jobs have reported, and by how long its
// restarts have taken to launch.
func Learn(terms cost.Terms, pool work.Pool, habits []ledgerquery.Habit, launch time.Duration) cost.Terms {
	var intervals, restarts []time.Duration
	for _, h := range habits {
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
	terms.Launch = launch.Round(time.Second)
	terms.Restart += terms.Launch
	return terms
}

func median(spans []time.Duration) time.Duration {
	slices.Sort(spans)
	return spans[(len(spans)-1)/2].Round(time.Second)
}
