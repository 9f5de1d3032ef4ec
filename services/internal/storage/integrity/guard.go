package integrity

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/retry"
)

const (
	flushEvery = 200 * time.Millisecond
	checkEvery = 2 * time.Second
	// A server of a NATS cluster that has just been elected may be behind for a moment, so damage
	// must show this many times in a row.
	confirmations = 8
	confirmGap    = 500 * time.Millisecond
	callTimeout   = 5 * time.Second
)

// A Guard holds a log to the evidence of how long it must be. Once it has found damage, it fails
// every append. It is safe for concurrent use, and the nil Guard finds nothing.
type Guard struct {
	log        *events.Log
	markStores []MarkStore
	replicated bool

	mu      sync.Mutex
	newest  Mark // that this process has stored
	damage  error
	damaged chan struct{}
}

// NewGuard has the mark stores mark every commit that is appended through the log. Beside, unless it is
// nil, returns the last sequences of the other streams that a commit relies on.
func NewGuard(
	log *events.Log, replicated bool, beside func(context.Context, events.Entry) map[string]uint64,
	markStores ...MarkStore,
) *Guard {
	g := &Guard{log: log, markStores: markStores, replicated: replicated, damaged: make(chan struct{})}
	log.Appended = func(ctx context.Context, entry events.Entry) error {
		mark := markOf(entry, log)
		if beside != nil {
			mark.Streams = beside(ctx, entry)
		}
		return g.raise(mark)
	}
	return g
}

func (g *Guard) raise(mark Mark) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.damage != nil {
		return g.damage
	}
	g.newest = g.newest.Merge(mark)
	for _, markStore := range g.markStores {
		if err := markStore.Raise(mark); err != nil {
			return fmt.Errorf("mark how long the log is: %w", err)
		}
	}
	return nil
}

// Check returns a DamageError if the log has a hole, or lacks a commit that has been marked.
func (g *Guard) Check(ctx context.Context) error {
	if g == nil {
		return nil
	}
	g.mu.Lock()
	marks, damage := []Mark{g.newest}, g.damage
	g.mu.Unlock()
	if damage != nil {
		return damage
	}
	for _, markStore := range g.markStores {
		mark, err := markStore.Load(ctx)
		if err != nil {
			return err
		}
		marks = append(marks, mark)
	}
	for _, mark := range marks {
		if mark.RestoredAt.Before(g.log.RestoredAt()) {
			continue
		}
		if err := g.Verify(ctx, mark.Mark, mark.Witness); err != nil {
			return err
		}
	}
	return g.confirm(ctx, func() error { return g.log.CheckCount(ctx) }, Mark{})
}

// Verify returns a DamageError if the log lacks a commit that a witness has seen.
func (g *Guard) Verify(ctx context.Context, seen events.Mark, witness string) error {
	if g == nil {
		return nil
	}
	evidence := Mark{Mark: seen, RestoredAt: g.log.RestoredAt(), Witness: witness}
	return g.confirm(ctx, func() error { return g.log.Holds(ctx, seen, witness) }, evidence)
}

// ReadAll fetches the whole log, to find a hole that NATS has not noticed.
func (g *Guard) ReadAll(ctx context.Context) error {
	head, err := g.log.Head(ctx)
	if err != nil {
		return err
	}
	return g.confirm(ctx, func() error { return g.log.ReadThrough(ctx, head) }, Mark{})
}

// recheck repeats a check whose failure may come from a server that is behind. If the context ends first, the failure
// is not confirmed, and recheck returns the context's error.
func recheck(ctx context.Context, doubtful func(error) bool, check func() error) error {
	err := retry.While(ctx, doubtful, check,
		backoff.WithBackOff(backoff.NewConstantBackOff(confirmGap)), backoff.WithMaxTries(confirmations))
	if doubtful(err) && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// confirm keeps the evidence of any damage, so that other processes and the next start find it too.
func (g *Guard) confirm(ctx context.Context, check func() error, evidence Mark) error {
	err := recheck(ctx, func(err error) bool { return g.replicated && IsDamage(err) }, check)
	if !IsDamage(err) {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.damage == nil {
		for _, markStore := range g.markStores {
			if markStore.Raise(evidence) == nil {
				_ = markStore.Flush(ctx) // the witness still has its evidence
			}
		}
		g.damage = err
		close(g.damaged)
	}
	return g.damage
}

// Watch flushes the marks and checks the log. It returns the damage that any caller has found, or
// nil when the context ends.
func (g *Guard) Watch(ctx context.Context) error {
	flushes, checks := time.NewTicker(flushEvery), time.NewTicker(checkEvery)
	defer flushes.Stop()
	defer checks.Stop()
	for {
		select {
		case <-flushes.C:
			g.Flush(ctx)
		case <-checks.C:
			checking, cancel := context.WithTimeout(ctx, callTimeout+confirmations*confirmGap)
			_ = g.Check(checking) // damage closes the channel, and other parts report that NATS is out of reach
			cancel()
		case <-g.damaged:
			return g.damage
		case <-ctx.Done():
			return nil
		}
	}
}

// Flush writes out the marks that are only in memory. One that fails is tried at the next.
func (g *Guard) Flush(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	for _, markStore := range g.markStores {
		_ = markStore.Flush(ctx)
	}
}

// IsDamage reports whether an error says that the log has lost commits.
func IsDamage(err error) bool {
	_, damaged := errors.AsType[*events.DamageError](err)
	return damaged
}
