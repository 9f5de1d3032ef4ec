// Package courier delivers events to one destination, through a Watermill router for that destination.
//
// The event log serves as the queue. The router's subscriber reads the log, starting from the last recorded delivery.
// Its publisher writes the outcome of each delivery back to the log.
package courier

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/message/router/middleware"

	"github.com/ebb-scheduler/ebb/services/delivery/core"
	"github.com/ebb-scheduler/ebb/services/delivery/internal/email"
	"github.com/ebb-scheduler/ebb/services/delivery/internal/endpoint"
	"github.com/ebb-scheduler/ebb/services/delivery/internal/webhook"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/retry"
)

const (
	settledTopic = "settled"
	poisonTopic  = "poison"
)

// A Pace is how patient a courier is.
type Pace struct {
	Timeout                time.Duration // of one try
	Retries                int
	FirstWait, LongestWait time.Duration // between tries; it doubles
	Jitter                 float64       // the part by which each wait varies
	Gather                 time.Duration // how long records wait for others to share their commit
}

// A Courier serves one revision of a destination's settings, from its record as it stood.
type Courier struct {
	Destination event.DestinationSet
	Address     endpoint.Address
	Cursor      event.Place
	Pending     []event.Delivery
	Failed      int
	Rewrites    core.Rewrites
	Meter       *core.Meter
	Path        func(work.BudgetID) string
	Caller      bus.Caller
	Log         port.LogReader
	Pace        Pace
	HTTP        http.RoundTripper
	Now         func() time.Time

	recorder *recorder
	stop     context.CancelCauseFunc
	holdOff  time.Time // as Retry-After has asked
}

// Run delivers until the context ends, the destination is gone, or the log fails it.
func (c *Courier) Run(ctx context.Context) error {
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	c.stop, c.recorder = stop, &recorder{
		caller: c.Caller, destination: c.Destination, turn: make(chan struct{}, 1),
		unwritten: map[event.Place]event.Delivery{}, claims: map[event.Place]event.Delivery{},
	}

	// A failure that is final is poisoned at once, and any other when the retries have run out.
	atOnce, err1 := middleware.PoisonQueueWithFilter(c.recorder, poisonTopic, func(err error) bool {
		failure, ok := errors.AsType[*endpoint.Failure](err)
		return ok && failure.Verdict == endpoint.Final
	})
	atLast, err2 := middleware.PoisonQueueWithFilter(c.recorder, poisonTopic, func(error) bool {
		return running.Err() == nil
	})
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	router := message.NewDefaultRouter(watermill.NopLogger{})
	router.AddMiddleware(atLast, middleware.Retry{
		MaxRetries: c.Pace.Retries, InitialInterval: c.Pace.FirstWait, MaxInterval: c.Pace.LongestWait, Multiplier: 2,
		RandomizationFactor: c.Pace.Jitter,
	}.Middleware, atOnce)
	router.AddHandler(c.Destination.Name, c.Destination.Name, &subscriber{Courier: c}, settledTopic, c.recorder,
		c.handle)

	flushed := make(chan struct{})
	go func() {
		defer close(flushed)
		for running.Err() == nil {
			retry.Sleep(running, c.Pace.Gather)
			if running.Err() == nil {
				if err := c.recorder.flush(running); err != nil {
					stop(err)
				}
			}
		}
	}()
	stop(router.Run(running))
	<-flushed

	cause, gone := context.Cause(running), ""
	if failure, ok := errors.AsType[*endpoint.Failure](cause); ok {
		cause, gone = nil, failure.Reason
	}
	return errors.Join(cause, c.recorder.release(ctx, gone))
}

// handle makes one try.
func (c *Courier) handle(msg *message.Message) ([]*message.Message, error) {
	ctx, p := msg.Context(), parcelOf(msg)
	retry.Sleep(ctx, time.Until(c.holdOff))
	if ctx.Err() != nil || !c.recorder.begin(p) {
		return nil, context.Canceled
	}
	ctx, cancel := context.WithTimeout(ctx, c.Pace.Timeout)
	defer cancel()
	send := c.sendWebhook
	switch c.Destination.Kind {
	case event.ToStripe:
		send = c.sendToStripe
	case event.ToEmail:
		send = c.sendEmail
	}
	p.Tries++
	failure := send(ctx, p, c.Now())
	if failure == nil {
		if p.State == event.DeliveryPending {
			p.State, p.Reason, p.DoubtSince = event.DeliverySent, "", time.Time{}
		}
		return []*message.Message{msg}, nil
	}
	p.Reason, c.holdOff = failure.Reason, time.Now().Add(failure.RetryAfter)
	c.recorder.note(p)
	if failure.Verdict == endpoint.Gone {
		c.stop(failure)
	}
	return nil, failure
}

func (c *Courier) sendWebhook(ctx context.Context, p *parcel, now time.Time) *endpoint.Failure {
	body, err := p.body(c.Path(p.budget))
	if err != nil {
		return endpoint.Refuse("it cannot be encoded: %v", err)
	}
	return webhook.Send(ctx, c.HTTP, c.Address, p.ID(), body, now)
}

func (c *Courier) sendEmail(ctx context.Context, p *parcel, _ time.Time) *endpoint.Failure {
	raised, _ := p.event.(event.NotificationRaised) // email has no other topic
	return email.Send(ctx, c.Address, email.Message{
		ID: p.ID(), From: c.Destination.From, To: raised.Address, Subject: raised.Subject, Text: raised.Text,
		Date: p.committedAt,
	})
}
