package serve

import (
	"context"
	"time"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/observe"
)

var (
	logHead = observe.NewGauge[observe.Only]("ebb.log.head", observe.Count,
		"The position of the newest commit in the event log.")
	logPosition = observe.NewGauge[observe.Part]("ebb.log.position", observe.Count,
		"The position of the last commit that a part has read, or that the ledger has stored.")
	lagCommits = observe.NewGauge[observe.Part]("ebb.log.lag.commits", observe.Count,
		"The number of commits that a part has not read yet.")
	lagTime = observe.NewGauge[observe.Part]("ebb.log.lag", observe.Seconds,
		"The age of the oldest commit that a part has not read yet.")
)

// lagTimeout keeps a scrape short while NATS is out of reach, which is when it matters most.
const lagTimeout = time.Second

// WatchLog reports how far behind the log each part is, until it is stopped.
func (h *Host) WatchLog() (stop func()) {
	return observe.Watch(func(ctx context.Context, r observe.Readings) {
		ctx, cancel := context.WithTimeout(ctx, lagTimeout)
		defer cancel()
		head, unreachable := h.Log.Head(ctx)
		if unreachable == nil {
			logHead.Set(r, observe.Only{}, float64(head))
		}
		for _, part := range h.Health.Parts() {
			position, follows := part.Position()
			if !follows {
				continue
			}
			logPosition.Set(r, observe.Part(part.Name), float64(position))
			if unreachable == nil {
				h.readLag(ctx, r, observe.Part(part.Name), events.Position(position), head)
			}
		}
	})
}

func (h *Host) readLag(ctx context.Context, r observe.Readings, part observe.Part, position, head events.Position) {
	lagCommits.Set(r, part, float64(head-min(position, head)))
	if position >= head {
		lagTime.Set(r, part, 0)
	} else if next, err := h.Log.Get(ctx, position+1); err == nil {
		lagTime.Set(r, part, max(0, time.Since(next.Time())).Seconds())
	}
}
