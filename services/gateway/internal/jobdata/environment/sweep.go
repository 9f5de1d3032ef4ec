package environment

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

const (
	// inFlight is how long values are kept without a job, since their submission may be on its way.
	inFlight   = time.Minute
	sweepEvery = 10 * time.Second
)

// Jobs know which values are still needed.
type Jobs interface {
	// Sync returns once every job that has been submitted is known.
	Sync(ctx context.Context) error
	Needs(key work.EnvironmentKey) bool
}

// KeepSwept erases the values that no job needs, until the context ends. The more there are, the
// less often it looks, so that it never takes more than a hundredth of the time.
func (s *Store) KeepSwept(ctx context.Context, jobs Jobs, logger *slog.Logger) {
	var seen sightings
	for ctx.Err() == nil {
		began := time.Now()
		keys, err := s.Keys(ctx)
		listing := time.Since(began)
		if err == nil {
			err = s.Sweep(ctx, seen.settled(keys, began), jobs)
		}
		if err != nil && ctx.Err() == nil {
			logger.Warn("the variables of jobs that have ended are not erased yet", "error", err)
		}
		select {
		case <-time.After(min(max(sweepEvery, 100*listing), 10*time.Minute)):
		case <-ctx.Done():
		}
	}
}

// sightings are when this process first saw each key. No other machine's clock has a say in a key's age.
type sightings map[work.EnvironmentKey]time.Time

// settled takes in the keys that there are now, and returns those whose submission cannot still be on its way.
func (s *sightings) settled(keys []work.EnvironmentKey, now time.Time) (settled []work.EnvironmentKey) {
	before := *s
	*s = make(sightings, len(keys))
	for _, key := range keys {
		(*s)[key] = cmp.Or(before[key], now)
		if now.Sub((*s)[key]) >= inFlight {
			settled = append(settled, key)
		}
	}
	return settled
}

// Sweep erases those of some keys that no job needs.
func (s *Store) Sweep(ctx context.Context, keys []work.EnvironmentKey, jobs Jobs) error {
	if err := jobs.Sync(ctx); err != nil {
		return err
	}
	for _, key := range keys {
		if !jobs.Needs(key) {
			if err := s.Erase(ctx, key); err != nil {
				return err
			}
		}
	}
	return nil
}
