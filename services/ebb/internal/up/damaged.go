package up

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/salvage"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	natsadapter "github.com/ebb-scheduler/ebb/services/internal/runtime/nats"
	"github.com/ebb-scheduler/ebb/services/internal/storage/atomicfile"
	"github.com/ebb-scheduler/ebb/services/internal/storage/backup"
	"github.com/ebb-scheduler/ebb/services/internal/storage/filestore"
	"github.com/ebb-scheduler/ebb/services/internal/storage/integrity"
)

// openFiles reads the embedded server's files without starting it.
func (i Installation) openFiles(context.Context) (damaged, func(), error) {
	s, err := inspectStore(i.DataDir)
	if err != nil {
		return damaged{}, nil, err
	}
	stream := func(name string) backup.Messages {
		return func(yield func(backup.Message, error) bool) {
			for stored, err := range filestore.Open(s.dir, name).Messages() {
				m := backup.Message{Sequence: stored.Sequence, Subject: stored.Subject, Data: stored.Data}
				if (err != nil || backup.Wanted(m)) && !yield(m, err) {
					return
				}
			}
		}
	}
	return damaged{
		remains:  salvage.Remains{Commits: stream(events.Stream), Mark: s.mark},
		problems: s.problems,
		stream:   stream,
		clear:    func(keep string) error { return moveInto(keep, s.dir) },
	}, func() {}, nil
}

// openServer reads what a NATS server still holds.
func (i Installation) openServer(ctx context.Context) (_ damaged, disconnect func(), err error) {
	conn, err := i.NATS.Connect("ebb repair", nil, i.Logger)
	if err != nil {
		return damaged{}, nil, err
	}
	d, err := i.readServer(ctx, conn)
	if err != nil {
		conn.Close()
	}
	return d, conn.Close, err
}

func (i Installation) readServer(ctx context.Context, conn *nats.Conn) (damaged, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return damaged{}, err
	}
	if held, err := natsadapter.AnyLeaseHeld(ctx, conn); err != nil || held {
		return damaged{}, cmp.Or(err, refusal.Unfit.Errorf("some of Ebb's services are running; stop them all first"))
	}
	mark, err := i.serverMark(ctx, conn)
	if err != nil {
		return damaged{}, err
	}
	stream := func(name string) backup.Messages { return backup.Read(ctx, js, name) }
	d := damaged{remains: salvage.Remains{Commits: stream(events.Stream), Mark: mark}, stream: stream}
	if _, err := events.Open(ctx, conn); errors.Is(err, jetstream.ErrStreamNotFound) {
		d.problems = append(d.problems, errors.New("the log's stream is gone"))
	}
	d.clear = func(keep string) error {
		saved := func(w *os.File) error { return backup.WriteMessages(w, d.remains.Commits) }
		if err := atomicfile.Stream(filepath.Join(keep, "commits"), saved); err != nil {
			return err
		}
		return events.Erase(ctx, conn)
	}
	return d, nil
}

// serverMark gathers the marks of the server, of this data directory, and the server's own count.
func (i Installation) serverMark(ctx context.Context, conn *nats.Conn) (integrity.Mark, error) {
	bucket, err := integrity.NewBucket(conn, 0)
	if err != nil {
		return integrity.Mark{}, err
	}
	shared, err := bucket.Load(ctx)
	if err != nil {
		return integrity.Mark{}, err
	}
	own, err := integrity.ReadFile(filepath.Join(i.DataDir, markFile))
	if err != nil {
		return integrity.Mark{}, err
	}
	mark := shared.Merge(own)
	log, err := events.Open(ctx, conn)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return mark, nil
	} else if err != nil {
		return integrity.Mark{}, err
	}
	head, err := log.Head(ctx)
	return mark.Merge(integrity.Mark{Mark: events.Mark{Position: head}, RestoredAt: log.RestoredAt()}), err
}
