package truth

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
)

// branchSaid maps words of the services' own log messages to the branches that they stand for.
var branchSaid = map[string]Branch{
	"another process has taken": Superseded,
	"the log cannot be written": AppendInDoubt,
	"starting from a snapshot":  SnapshotLoaded,
	"a snapshot is ignored":     SnapshotIgnored,
	"a snapshot was not taken":  SnapshotNotTaken,
	"Ebb goes by the earlier":   ClockDistrusted,
	"Ebb does not follow it":    ClockDistrusted,
}

// Logger returns that of a process, which is heard until its context ends.
func (r *Record) Logger(ctx context.Context, process string) *slog.Logger {
	return slog.New(listener{r, ctx.Done(), process})
}

type listener struct {
	record  *Record
	ended   <-chan struct{}
	process string
}

func (l listener) WithAttrs([]slog.Attr) slog.Handler { return l }
func (l listener) WithGroup(string) slog.Handler      { return l }

func (l listener) Enabled(context.Context, slog.Level) bool {
	select {
	case <-l.ended:
		return false
	default:
		return true
	}
}

func (l listener) Handle(_ context.Context, line slog.Record) error {
	var cause error
	for attribute := range line.Attrs {
		if err, ok := attribute.Value.Any().(error); ok {
			cause = err
		}
	}
	text := fmt.Sprintf("%s: %v", line.Message, cause)
	if errors.Is(cause, event.ErrPanic) {
		l.record.Fail(ServicesRun, 0, "%s says: %s", l.process, text)
	}
	for words, b := range branchSaid {
		if strings.Contains(text, words) {
			l.record.Reach(b)
		}
	}
	return nil
}
