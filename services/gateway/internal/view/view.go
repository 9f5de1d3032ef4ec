// Package view is the gateway's read model: the log, folded into what callers ask about.
package view

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authn"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view/spothistory"
	"github.com/ebb-scheduler/ebb/services/internal/domain/books"
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/metrics"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/clock"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/follow"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
)

// A View holds every unfinished job and a tail of finished ones. It is safe for concurrent use.
type View struct {
	log  port.LogReader `graph:"-"`
	tail int

	mu           sync.RWMutex `graph:"-"`
	position     uint64
	mark         events.Mark   `graph:"-"` // zero until a commit has been folded since the snapshot
	advanced     chan struct{} `graph:"-"` // closed, and replaced, at each commit
	state        *cluster.State
	stories      Stories
	books        *books.Books
	finished     []work.JobID             // the tail, oldest first
	paths        map[work.BudgetID]string // of every budget that there has been
	revisions    map[uint64]uint64        // the position of each revision of the config
	grants       authn.Grants
	forecasts    forecasts
	fittings     fittings
	lending      spothistory.Record
	metrics      *metrics.Recorder
	chronology   chronology
	environments map[work.EnvironmentKey]int     // how many unfinished jobs have each
	watched      map[work.NodeName]chan struct{} `graph:"-"` // closed, and dropped, when the node's orders change
	streaming    map[authn.ID]chan struct{}      `graph:"-"` // closed, and dropped, when the token is revoked
}

// New returns the view of an empty log, which will keep that many finished jobs.
func New(log port.LogReader, tail int) *View {
	return &View{
		log:          log,
		tail:         tail,
		advanced:     make(chan struct{}),
		state:        cluster.New(),
		books:        books.New(),
		forecasts:    forecasts{},
		fittings:     fittings{},
		lending:      spothistory.Record{},
		metrics:      metrics.Hourly(),
		chronology:   chronology{stride: 64},
		paths:        map[work.BudgetID]string{},
		revisions:    map[uint64]uint64{},
		environments: map[work.EnvironmentKey]int{},
		watched:      map[work.NodeName]chan struct{}{},
		streaming:    map[authn.ID]chan struct{}{},
	}
}

// Run folds the log until the context ends, or the log cannot be folded.
func (v *View) Run(ctx context.Context, logger *slog.Logger) error {
	return follow.Follower{
		Log: v.log, Clock: clock.System,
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

// folder keeps Apply, which needs the lock, out of the view's own methods.
type folder View

func (f *folder) Observe(commit event.Commit) {
	f.metrics.Observe(commit, f.state)
	f.chronology.observe(commit.Position, commit.Time)
	f.position = commit.Position
}

func (f *folder) Apply(at time.Time, e event.Event) error {
	v := (*View)(f)
	v.alertNodes(e) // those that an attempt leaves
	v.countEnvironment(e)
	for _, part := range [...]event.Folder{v.state, v.books, &v.stories, &v.grants, v.forecasts} {
		if err := part.Apply(at, e); err != nil {
			return err
		}
	}
	v.lending.Note(at, e, v.state)
	switch e := e.(type) {
	case event.AttemptPlaced:
		v.alertNodes(e)
	case event.NodeJoined:
		v.fittings.note(at, e.Inventory)
	case event.ConfigApplied:
		v.revisions[e.Revision] = v.position + 1
		for _, b := range e.Config.Budgets {
			v.paths[b.ID] = b.Path
		}
	case event.LeasesExtended:
		v.alertAllNodes()
	case event.TokenRevoked:
		v.alertStreams(authn.IDOf(e.Hash))
	case event.JobEnded:
		v.finished = append(v.finished, e.Job)
		if len(v.finished) > v.tail {
			v.stories.forget(v.finished[0])
			v.finished = v.finished[1:]
		}
	}
	return nil
}

// Position returns how far the log has been folded, and a channel that closes when that changes.
func (v *View) Position() (uint64, <-chan struct{}) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.position, v.advanced
}

// Reach returns once the log has been folded up to a position.
func (v *View) Reach(ctx context.Context, wanted uint64) error {
	for position, advanced := v.Position(); position < wanted; position, advanced = v.Position() {
		select {
		case <-advanced:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Sync returns once the log has been folded as it stands now, so that a read that follows a
// write sees it, through whichever gateway either went.
func (v *View) Sync(ctx context.Context) error {
	head, err := v.log.Head(ctx)
	if err != nil {
		return err
	}
	return v.Reach(ctx, uint64(head))
}

// BudgetPath returns the last path that a budget had.
func (v *View) BudgetPath(id work.BudgetID) string {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.paths[id]
}

// Config returns the config in force, and its revision.
func (v *View) Config() (config.Config, uint64) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.state.Config, v.state.Revision
}

// PositionOfRevision returns where in the log a revision of the config was applied, or 0.
func (v *View) PositionOfRevision(revision uint64) uint64 {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.revisions[revision]
}
