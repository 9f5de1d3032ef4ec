package shell

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/lease"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
)

// wakeTimeout ends a question to a ledger that never answers.
const wakeTimeout = time.Minute

// lead serves until something fails, or until the process is told to stop and has answered every
// command that it took.
func (t *term) lead(ctx context.Context, commands *inbox) error {
	companionCtx, stopCompanion := context.WithCancel(t.stopping)
	defer stopCompanion()
	var companionErr error
	companionDone := make(chan struct{})
	go func() {
		defer close(companionDone)
		if t.Companion != nil {
			companionErr = t.Companion(companionCtx)
		} else {
			<-companionCtx.Done()
		}
	}()
	err := t.serve(ctx, commands, companionDone)
	if err != nil {
		commands.abandon()
		stopCompanion()
		<-companionDone
		return err
	}
	commands.close(ctx)
	for err == nil && len(commands.waiting) > 0 {
		err = t.step(ctx, commands.batch(<-commands.waiting, t.quarantine.isolating()))
	}
	if err == nil {
		err = t.resign(ctx)
	}
	return errors.Join(companionErr, err)
}

func (t *term) resign(ctx context.Context) error {
	resigner, ok := t.service.(Resigner)
	if !ok {
		return nil
	}
	resigner.Resign(t.time.tell(t.service))
	return t.step(ctx, nil)
}

func (t *term) serve(ctx context.Context, commands *inbox, until <-chan struct{}) error {
	defer t.watch(commands)()
	if t.quarantine.isolating() { // a panic that needs no command must not be blamed on the first
		if err := t.step(ctx, nil); err != nil {
			return err
		}
	}
	for {
		// News and the order to stop go first. Left to the select, their turn would be a matter of chance.
		if err := t.foldArrived(); err != nil {
			return err
		}
		select {
		case <-until:
			return nil
		default:
		}
		var wake <-chan time.Time
		if due := t.service.Due(); !due.IsZero() {
			wake = t.Clock.After(max(unit.Later(due, t.stall.retryAt).Sub(t.time.now()), t.quarantine.resting()))
		}
		var err error
		select {
		case record := <-t.feed:
			err = t.fold(record)
		case first := <-commands.waiting:
			err = t.step(ctx, commands.batch(first, t.quarantine.isolating()))
		case <-wake:
			err = t.step(ctx, nil)
		case survey := <-t.surveys:
			survey()
		case <-t.lease.Lost():
			err = lease.ErrLost
		case <-ctx.Done():
			err = ctx.Err()
		case <-until:
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// step decides a batch of commands and whatever is due, commits it, and only then answers.
func (t *term) step(ctx context.Context, batch []*port.Message) error {
	// The log fences only what is written. An answer that writes nothing, such as the one that
	// renews a node's lease, must not come from a leader that has been replaced.
	if err := t.lease.Await(ctx); err != nil {
		return err
	}
	t.Health.Begin()
	defer t.Health.End()
	if err := t.foldArrived(); err != nil { // so that a burst of commits gets one decision
		return err
	}
	timing := &stopwatch{service: t.Name, began: time.Now()}
	defer timing.record(len(batch))
	replies := make([]*busv1.Reply, len(batch))
	now, decided, err := t.decide(batch, replies, timing)
	var failure error
	if err != nil {
		failure = t.quarantine.notePanic(t.Name, len(batch))
	} else if err = t.commit(ctx, now, decided, timing); err != nil {
		failure = status.Errorf(codes.Unavailable, "%s could not write the log: %v", t.Name, err)
	} else {
		err = t.annotate(now, replies)
	}
	for i, reply := range replies {
		if failure != nil {
			reply = bus.Refuse(failure)
		}
		reply.Position = uint64(max(t.writer.Last(), t.read.Position))
		t.answer(batch[i], reply)
		timing.answered(batch[i], reply, len(batch))
	}
	return err
}

// decide fills in the replies. It fails only if the service panics.
func (t *term) decide(
	batch []*port.Message, replies []*busv1.Reply, timing *stopwatch,
) (now time.Time, _ []event.Event, err error) {
	defer event.Recover(&err)
	now = t.time.tell(t.service)
	for i, msg := range batch {
		replies[i] = t.handle(now, msg, timing)
	}
	decided := t.wake(now)
	timing.decided = time.Now()
	return now, decided, nil
}

func (t *term) annotate(now time.Time, replies []*busv1.Reply) (err error) {
	defer event.Recover(&err)
	if annotator, ok := t.service.(Annotator); ok {
		annotator.Annotate(now, replies)
	}
	return nil
}

func (t *term) handle(now time.Time, msg *port.Message, timing *stopwatch) *busv1.Reply {
	command := &busv1.Command{}
	handler, ok := t.service.(Handler)
	if err := proto.Unmarshal(msg.Data, command); err != nil || !ok {
		return bus.Refuse(status.Errorf(codes.InvalidArgument, "%s cannot read the command", t.Name))
	}
	command.Traceparent = timing.trace(msg, command)
	return handler.Handle(now, command)
}

func (s *Shell) answer(msg *port.Message, reply *busv1.Reply) {
	if err := bus.Answer(msg, reply); err != nil {
		s.Logger.Warn("a reply was lost", "service", s.Name, "error", err)
	}
}

func (t *term) wake(now time.Time) []event.Event {
	if taker, ok := t.service.(Taker); ok && t.quarantine.resting() > 0 {
		return taker.Take()
	}
	ctx, cancel := t.Clock.WithTimeout(t.stopping, wakeTimeout)
	defer cancel()
	decided, err := t.service.Wake(ctx, now, uint64(t.read.Position))
	switch {
	case err == nil:
		t.stall.end(t.logger)
	case t.stopping.Err() == nil:
		t.stall.fail(t.time.now(), err, t.logger)
	}
	return decided
}

func (t *term) commit(ctx context.Context, now time.Time, decided []event.Event, timing *stopwatch) error {
	if len(decided) == 0 {
		return nil
	}
	err := t.writer.Append(ctx, now, t.read, codec.Each(decided, codec.EncodeEvent))
	timing.committed = time.Now()
	if errors.Is(err, events.ErrFenced) {
		return ErrSuperseded
	}
	if observer, ok := t.service.(CommitObserver); ok && err == nil {
		observer.Committed(timing.began, decided)
	}
	return notWritten(err)
}
