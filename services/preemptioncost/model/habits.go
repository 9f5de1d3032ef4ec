// Package model computes a pool's cost model. The model's terms come from jobs' reports and from how long restarts
// take. Each node's health comes from its evictions. Package cost uses a model to price one eviction.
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
//
// The checkpoint interval and the restart time are each the median of the organizations' means over the last day. The
// launch time is the mean over the pool's attempts, leaving out each job's first attempt.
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
