package scheduler

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/placement/internal/claims"
)

// obstacles are what the jobs that had to wait in a round tell of those behind them.
type obstacles struct {
	pools   []*cluster.Pool // where none may pass, as when jobs start strictly in line
	noRoom  failures
	blocked bool // whether any has found no room
	limits  LimitWaits
}

// closesAll reports whether no other job may start in this round.
func (o *obstacles) closesAll(pools []*cluster.Pool) bool {
	return len(o.pools) > 0 && !slices.ContainsFunc(pools, func(p *cluster.Pool) bool { return !slices.Contains(o.pools, p) })
}

// LimitWaits keep what comes free of a budget's limit for an aged job. Smaller ones would
// otherwise use it up again, for ever.
type LimitWaits map[*cluster.Budget]limitWaits // by organization

type limitWaits []limitWait

type limitWait struct {
	limits []cluster.Limit // that have no room for the job
	job    *cluster.Job
}

func (l *LimitWaits) add(wait limitWait) {
	if *l == nil {
		*l = LimitWaits{}
	}
	(*l)[wait.job.Payer.Root()] = append(l.on(wait.job), wait)
}

// on returns those that may bear on a job.
func (l LimitWaits) on(j *cluster.Job) limitWaits { return l[j.Payer.Root()] }

// blocker returns the aged job that another must not pass, or nil.
func (l limitWaits) blocker(j *cluster.Job) *cluster.Job {
	for _, wait := range l {
		if wait.job == j || j.GPUs() == 0 || j.Class < wait.job.Class {
			continue
		}
		// It keeps nothing from colleagues while it waits for a limit of its own user.
		own := slices.ContainsFunc(wait.limits, func(l cluster.Limit) bool { return l.PerUser })
		if slices.ContainsFunc(wait.limits, func(l cluster.Limit) bool { return l.PerUser == own && l.Counts(j) }) {
			return wait.job
		}
	}
	return nil
}

// failures are the budgeted jobs of each budget that found no room. Its later jobs have no more
// rights, so one that asks for as much, for as long, will find none either.
type failures map[*cluster.Budget][]*cluster.Job

func (f *failures) add(j *cluster.Job) {
	if *f == nil {
		*f = failures{}
	}
	(*f)[j.Payer] = append((*f)[j.Payer], j)
}

func (f failures) covers(j *cluster.Job, run func(*cluster.Job) time.Duration) bool {
	return slices.ContainsFunc(f[j.Payer], func(failed *cluster.Job) bool {
		return failed.Worker == j.Worker && failed.Constraints == j.Constraints && failed.Workers <= j.Workers &&
			claims.Stay(failed) <= claims.Stay(j) && run(failed) <= run(j)
	})
}

// Blocker returns the aged job that another must not pass, among those that still count, or nil.
func (l LimitWaits) Blocker(j *cluster.Job, counts func(aged *cluster.Job) bool) *cluster.Job {
	return slices.DeleteFunc(slices.Clone(l.on(j)), func(w limitWait) bool { return !counts(w.job) }).blocker(j)
}
