// Package view is the gateway's read model. It applies the events in the log to the state that answers callers'
// queries.
package view

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authn"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view/spothistory"
	"github.com/ebb-scheduler/ebb/services/internal/domain/books"
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/metrics"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/follow"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
)

// A View folds the log into its parts. Each part answers one kind of question, and is safe for concurrent use.
type View struct {
	*Cursor
	Access       *Access
	Assignments  *Assignments
	Billing      *Billing
	Bridges      *Bridges
	Capacity     *Capacity
	Config       *Config
	Environments *Environments
	Jobs         *Jobs
	Nodes        *Nodes
	Reservations *Reservations
	Timeline     *Timeline
	Tokens       *Tokens
	Users        *Users

	state *cluster.State // which the parts share
}

// New returns the view of an empty log, which will keep that many finished jobs.
func New(log port.LogReader, maxFinished int) *View {
	cursor := &Cursor{log: log, advanced: make(chan struct{})}
	state, paths, grants := cluster.New(), budgetPaths{}, &authn.Grants{}
	v := &View{
		Cursor:      cursor,
		Access:      &Access{Cursor: cursor, state: state},
		Assignments: &Assignments{Cursor: cursor, state: state, watched: watchers[work.NodeName]{}},
		Billing:     &Billing{Cursor: cursor, state: state, paths: paths, books: books.New()},
		Capacity: &Capacity{
			Cursor: cursor, state: state, paths: paths,
			forecasts: map[work.Pool]latestForecast{}, spot: spothistory.Record{}, metrics: metrics.Hourly(),
		},
		Config:       &Config{Cursor: cursor, state: state, paths: paths, revisions: map[uint64]uint64{}},
		Environments: &Environments{Cursor: cursor, state: state, jobs: map[work.EnvironmentKey]int{}},
		Jobs:         &Jobs{Cursor: cursor, state: state, paths: paths, maxFinished: maxFinished, gpus: gpuHistory{}},
		Nodes:        &Nodes{Cursor: cursor, state: state},
		Reservations: &Reservations{Cursor: cursor, state: state, paths: paths},
		Timeline:     &Timeline{Cursor: cursor, stride: 64},
		Tokens:       &Tokens{Cursor: cursor, state: state, grants: grants, watched: watchers[authn.ID]{}},
		Users:        &Users{Cursor: cursor, state: state, grants: grants},
		state:        state,
	}
	v.Bridges = &Bridges{Cursor: cursor, state: state, assignments: v.Assignments, jobs: v.Jobs}
	return v
}

// Run folds the log until the context ends, or the log cannot be folded.
func (v *View) Run(ctx context.Context, clock port.Clock, logger *slog.Logger) error {
	return follow.Follower{
		Log: v.log, Clock: clock,
		Resume: func(context.Context) (events.Position, error) {
			position, _ := v.Position()
			return events.Position(position), nil
		},
		Step:   func(ctx context.Context, feed follow.Feed) error { return v.fold(feed.Next(ctx)) },
		Failed: func(err error) { logger.Warn("the gateway has lost the log, and follows it again", "error", err) },
	}.Run(ctx)
}

func (v *View) fold(d follow.Record) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if err := d.Fold((*folder)(v)); err != nil {
		return err
	}
	(*folder)(v).Observe(d.Commit)
	v.mark = d.Entry.Mark
	close(v.advanced)
	v.advanced = make(chan struct{})
	return nil
}

// folder keeps the methods that change the view without taking the lock apart from the view's own.
type folder View

func (f *folder) Apply(at time.Time, e event.Event) error {
	f.Assignments.wake(e)
	f.Bridges.note(e)
	f.Environments.count(e)
	if err := f.state.Apply(at, e); err != nil {
		return err
	}
	f.Config.apply(e)
	f.Capacity.apply(at, e)
	return errors.Join(f.Billing.books.Apply(at, e), f.Jobs.apply(at, e), f.Tokens.apply(at, e))
}

func (f *folder) Observe(commit event.Commit) {
	f.Capacity.metrics.Observe(commit, f.state)
	f.Timeline.observe(commit.Position, commit.Time)
	f.position = commit.Position
}
