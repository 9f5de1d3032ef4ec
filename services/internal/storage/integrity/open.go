package integrity

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/storage/backup"
)

// OpenLog opens the log, and makes it first only if nothing shows that there has been one.
func OpenLog(ctx context.Context, conn *nats.Conn, replicas int, markStores []MarkStore) (*events.Log, error) {
	// The evidence is read first: another process may be making the log just now.
	gone, err := evidenceOfALog(ctx, conn, markStores)
	if err != nil {
		return nil, err
	}
	if gone == nil {
		return events.Create(ctx, conn, replicas)
	}
	missing := func(err error) bool { return errors.Is(err, jetstream.ErrStreamNotFound) }
	err = recheck(ctx, func(err error) bool { return missing(err) && conn.ConnectedClusterName() != "" }, func() error {
		_, err := events.Open(ctx, conn)
		return err
	})
	switch {
	case missing(err):
		return nil, gone
	case err != nil:
		return nil, err
	}
	return events.Create(ctx, conn, replicas) // which checks the server's settings too
}

// evidenceOfALog returns the damage that it would be if the log's stream were missing, or nil.
func evidenceOfALog(ctx context.Context, conn *nats.Conn, markStores []MarkStore) (*events.DamageError, error) {
	for _, markStore := range markStores {
		mark, err := markStore.Load(ctx)
		if err != nil {
			return nil, err
		}
		if mark.Position > 0 {
			evidence := fmt.Sprintf("its stream is gone, but %s shows that it reached commit %d",
				mark.Witness, mark.Position)
			return &events.DamageError{First: 1, Last: mark.Position, Evidence: evidence}, nil
		}
	}
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	switch _, err := js.Stream(ctx, backup.Variables); {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return &events.DamageError{
		First: 1, Last: 1, Evidence: "its stream is gone, with any later commits, but Ebb's other streams are there",
	}, nil
}
