package events

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// restoringKey is in the stream's metadata from its creation until its last commit is stored.
	restoringKey = "ebb.restoring"
	// restoredKey is in it afterwards, with the time.
	restoredKey = "ebb.restored"
	// So many commits, or the bytes of the largest, may await their acknowledgement.
	restoreWindow   = 256
	restorePatience = time.Minute
)

// ErrNotEmpty means that a server already holds a log, or something else of Ebb's.
var ErrNotEmpty = errors.New("a log is restored only into an empty installation")

var (
	errUnfinished = errors.New("the log is from a restore that has not finished; run ebb audit restore again")
	// ebbStream matches Ebb's streams, and those behind its buckets.
	ebbStream = regexp.MustCompile(`(?i)^(KV_|OBJ_)?EBB[_-]`)
)

func unfinished(stream *jetstream.StreamInfo) bool {
	return stream.Config.Name == Stream && stream.Config.Metadata[restoringKey] != ""
}

// Restore makes a log, with that many replicas, from an export that the caller has verified. Until it
// has succeeded the log cannot be opened, and another Restore starts afresh.
func Restore(ctx context.Context, conn *nats.Conn, replicas int, export io.Reader) error {
	return RestoreWith(ctx, conn, replicas, export, func() error { return nil })
}

// RestoreWith is Restore for a caller that has more to put back. The log counts as whole only once
// that has succeeded too.
func RestoreWith(ctx context.Context, conn *nats.Conn, replicas int, export io.Reader, more func() error) error {
	js, err := prepare(conn)
	if err != nil {
		return err
	}
	if err := makeRoom(ctx, js); err != nil {
		return err
	}
	config := streamConfig(replicas)
	config.Metadata = map[string]string{restoringKey: "true"}
	if _, err := js.CreateStream(ctx, config); err != nil {
		return fmt.Errorf("create the log: %w", err)
	}
	if err := store(ctx, js, export); err != nil {
		return err
	}
	if err := more(); err != nil {
		return err
	}
	config.Metadata = map[string]string{restoredKey: time.Now().UTC().Format(time.RFC3339Nano)}
	if _, err := js.UpdateStream(ctx, config); err != nil {
		return fmt.Errorf("mark the log as whole: %w", err)
	}
	return nil
}

// makeRoom removes what an interrupted restore left. Nothing runs on such a log, so Ebb's other
// streams are of that restore too.
func makeRoom(ctx context.Context, js jetstream.JetStream) error {
	streams, err := ebbStreams(ctx, js)
	if err != nil || len(streams) == 0 {
		return err
	}
	if !slices.ContainsFunc(streams, unfinished) {
		return fmt.Errorf("NATS holds the stream %s: %w", streams[len(streams)-1].Config.Name, ErrNotEmpty)
	}
	return deleteStreams(ctx, js, streams)
}

// ebbStreams lists Ebb's streams, with the log last.
func ebbStreams(ctx context.Context, js jetstream.JetStream) ([]*jetstream.StreamInfo, error) {
	var others, log []*jetstream.StreamInfo
	streams := js.ListStreams(ctx)
	for stream := range streams.Info() {
		if stream.Config.Name == Stream {
			log = append(log, stream)
		} else if ebbStream.MatchString(stream.Config.Name) {
			others = append(others, stream)
		}
	}
	if err := streams.Err(); err != nil {
		return nil, fmt.Errorf("list the streams: %w", err)
	}
	return append(others, log...), nil
}

func deleteStreams(ctx context.Context, js jetstream.JetStream, streams []*jetstream.StreamInfo) error {
	for _, stream := range streams {
		if err := js.DeleteStream(ctx, stream.Config.Name); err != nil {
			return fmt.Errorf("delete the stream %s: %w", stream.Config.Name, err)
		}
	}
	return nil
}

// Erase deletes the log and all of Ebb's other streams from a server, to make room for a repaired copy.
func Erase(ctx context.Context, conn *nats.Conn) error {
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	streams, err := ebbStreams(ctx, js)
	if err != nil {
		return err
	}
	return deleteStreams(ctx, js, streams)
}

func store(ctx context.Context, js jetstream.JetStream, export io.Reader) error {
	var pending []jetstream.PubAckFuture
	var size int
	for record, err := range ReadRecords(export) {
		if err != nil {
			return err
		}
		ack, err := js.PublishAsync(subjectPrefix+record.Commit.GetWriter(), record.Data,
			jetstream.WithExpectLastSequence(uint64(record.Position-1)))
		if err != nil {
			return fmt.Errorf("store commit %d: %w", record.Position, err)
		}
		pending, size = append(pending, ack), size+len(record.Data)
		if len(pending) == restoreWindow || size >= MaxCommitSize {
			if err := acknowledged(ctx, pending); err != nil {
				return err
			}
			pending, size = pending[:0], 0
		}
	}
	return acknowledged(ctx, pending)
}

func acknowledged(ctx context.Context, pending []jetstream.PubAckFuture) error {
	ctx, cancel := context.WithTimeout(ctx, restorePatience)
	defer cancel()
	for _, ack := range pending {
		select {
		case <-ack.Ok():
		case err := <-ack.Err():
			return fmt.Errorf("store a commit: %w", err)
		case <-ctx.Done():
			return fmt.Errorf("store a commit: %w", ctx.Err())
		}
	}
	return nil
}
