package placement

import (
	"context"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/observe"
)

var (
	submissions = observe.NewCounter[inPool]("ebb.jobs.submitted",
		"Jobs that have been submitted. Each job of an array counts.")
	endings   = observe.NewCounter[ending]("ebb.attempts.ended", "Attempts that have ended.")
	evictions = observe.NewCounter[eviction]("ebb.evictions",
		"Evictions. Each is counted when the attempt ends.")
	broken = observe.NewCounter[ofPool]("ebb.guarantees.broken",
		"Spot attempts that were evicted or lost their node before their guarantee ended.")
	suspicions = observe.NewCounter[ofPool]("ebb.suspicions.confirmed",
		"The number of times that jobs failed immediately on one node and then ran well on another.")
	waits = observe.NewHistogram[inPool]("ebb.queue.wait", observe.Seconds,
		"How long each attempt waited to be placed.",
		.1, 1, 10, 30, 60, 300, 900, 1800, 3600, 3*3600, 6*3600, 12*3600, 24*3600, 72*3600)
)

type ofPool work.Pool

func (p ofPool) Labels() []attribute.KeyValue {
	return []attribute.KeyValue{attribute.Stringer("pool", work.Pool(p))}
}

type inPool struct {
	pool  work.Pool
	class work.Class
}

func (s inPool) Labels() []attribute.KeyValue {
	return append(ofPool(s.pool).Labels(), attribute.Stringer("class", s.class))
}

type ending struct {
	inPool
	outcome work.Outcome
}

func (s ending) Labels() []attribute.KeyValue {
	return append(s.inPool.Labels(), attribute.Stringer("outcome", s.outcome))
}

type eviction struct {
	inPool
	cause work.Cause
}

func (s eviction) Labels() []attribute.KeyValue {
	return append(s.inPool.Labels(),
		attribute.String("cause", strings.ToLower(strings.TrimPrefix(ebbv1.Cause(s.cause).String(), "CAUSE_"))))
}

// Committed counts what has happened, and adds each placement to its job's trace.
func (s Service) Committed(began time.Time, decided []event.Event) {
	for _, e := range decided {
		switch e := e.(type) {
		case event.JobSubmitted:
			submissions.Add(inPool{e.Home, e.Spec.Class}, 1)
		case event.AttemptPlaced:
			if j := s.State().Job(e.Attempt.Job); j != nil && j.Attempt != nil {
				placed(began, j.Attempt)
			}
		case event.AttemptEnded:
			ended(e.Run)
		case event.SuspicionConfirmed:
			if n := s.State().Node(e.Node); n != nil {
				suspicions.Add(ofPool(n.Pool), 1)
			}
		}
	}
}

// openCounts makes a pool's series exist before their first event, which may be their only one for hours.
func openCounts(pool work.Pool) {
	broken.Add(ofPool(pool), 0)
	suspicions.Add(ofPool(pool), 0)
	for class := work.HP; class <= work.Unallocated; class++ {
		where := inPool{pool, class}
		submissions.Add(where, 0)
		for outcome := work.Succeeded; outcome <= work.Requeued; outcome++ {
			endings.Add(ending{where, outcome}, 0)
		}
		for cause := work.ByClass; cause <= work.ByResize; cause++ {
			evictions.Add(eviction{where, cause}, 0)
		}
	}
}

func placed(began time.Time, a *cluster.Attempt) {
	j := a.Job
	waits.Record(inPool{j.Pool.Name, j.Class}, a.PlacedAt.Sub(j.WaitingSince).Seconds())
	if j.Trace == (work.Trace{}) {
		return
	}
	submission := observe.Resume(context.Background(), j.Trace)
	about := observe.OfAttempt(a.ID, attribute.Stringer("ebb.pool", j.Pool.Name),
		attribute.Stringer("ebb.class", j.Class))
	_, waiting := observe.Tracer.Start(submission, "wait", about, trace.WithTimestamp(j.WaitingSince))
	waiting.End(trace.WithTimestamp(a.PlacedAt))
	_, placing := observe.Tracer.Start(observe.As(submission, observe.Placing(j.Trace, a.ID)), "place", about,
		trace.WithTimestamp(began))
	placing.End()
}

func ended(run work.Run) {
	where := inPool{run.Pool, run.Class}
	endings.Add(ending{where, run.Outcome}, 1)
	if run.Outcome == work.Evicted {
		evictions.Add(eviction{where, run.Cause}, 1)
	}
	if run.Broken() {
		broken.Add(ofPool(run.Pool), 1)
	}
}
