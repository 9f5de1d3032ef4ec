// Package diskspace monitors the free space in the event log's store, so that new work is refused while there is still
// enough space to record the end of the work already accepted.
package diskspace

import (
	"context"
	"log/slog"
	"math"
	"sync/atomic"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/observe"
)

const (
	// UsualReserve holds the rest of the story of several hundred thousand jobs.
	UsualReserve = 512 * unit.MiB
	// Unlimited is the room of a store that tells of no limit.
	Unlimited = unit.Bytes(math.MaxInt64)

	lookEvery   = 250 * time.Millisecond
	lookTimeout = 2 * time.Second
)

var (
	roomGauge = observe.NewGauge[observe.Only]("ebb.log.room", observe.Bytes,
		"The free disk space for the event log. It is +Inf if NATS reports no limit.")
	reserveGauge = observe.NewGauge[observe.Only]("ebb.log.reserve", observe.Bytes,
		"The free space below which submissions are refused, which is set by --log-reserve.")
)

// A Probe measures the room that is left.
type Probe func(context.Context) (unit.Bytes, error)

// A Gauge keeps the latest reading of a probe. It is safe for concurrent use. A nil Gauge, or one
// that has had no reading yet, finds room for everything.
type Gauge struct {
	Probe   Probe
	Reserve unit.Bytes

	taken atomic.Int64 // Unlimited less the room, so that the zero value is ready to use
}

// Room returns the latest reading.
func (g *Gauge) Room() unit.Bytes {
	if g == nil {
		return Unlimited
	}
	return Unlimited - unit.Bytes(g.taken.Load())
}

// TakesWork reports whether the reserve is untouched.
func (g *Gauge) TakesWork() bool { return g == nil || g.Room() >= g.Reserve }

// TakesExtras reports whether there is room for what the cluster can do without, such as jobs'
// output. The last half of the reserve is the log's alone.
func (g *Gauge) TakesExtras() bool { return g == nil || g.Room() >= g.Reserve/2 }

// Watch takes readings until the context ends.
func (g *Gauge) Watch(ctx context.Context, logger *slog.Logger) {
	defer observe.Watch(g.report)()
	ticker := time.NewTicker(lookEvery)
	defer ticker.Stop()
	for {
		had := g.TakesWork()
		g.look(ctx)
		switch {
		case had && !g.TakesWork():
			logger.Error("the log's store is nearly full, so submissions are refused", "room", g.Room(),
				"reserve", g.Reserve)
		case !had && g.TakesWork():
			logger.Info("the log's store has room again")
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (g *Gauge) report(_ context.Context, r observe.Readings) {
	room := math.Inf(1)
	if limited := g.Room(); limited != Unlimited {
		room = float64(limited)
	}
	roomGauge.Set(r, observe.Only{}, room)
	reserveGauge.Set(r, observe.Only{}, float64(g.Reserve))
}

// look keeps the last reading if it gets none.
func (g *Gauge) look(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	if room, err := g.Probe(ctx); err == nil {
		g.taken.Store(int64(Unlimited - max(0, room)))
	}
}
