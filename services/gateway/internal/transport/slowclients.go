package transport

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// A timedBody names the limit when it is late.
type timedBody struct {
	io.ReadCloser
	arrival time.Duration
}

func (b timedBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = fmt.Errorf("the request did not arrive within %s", unit.FormatDuration(b.arrival))
	}
	return n, err
}

// A watchedWriter fails a write that is stuck for too long. A deadline would not do, since a stream
// may rightly be silent for hours, and moving one around each write is costly in HTTP/2.
type watchedWriter struct {
	http.ResponseWriter
	stall time.Duration
	alarm *time.Timer

	mu       sync.Mutex
	finished bool // after which the response may not be touched
}

func watch(inner http.ResponseWriter, stall time.Duration) *watchedWriter {
	w := &watchedWriter{ResponseWriter: inner, stall: stall}
	w.alarm = time.AfterFunc(stall, func() { w.endBy(time.Unix(1, 0)) })
	w.alarm.Stop()
	return w
}

func (w *watchedWriter) endBy(deadline time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.finished {
		w.finished = true
		_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(deadline) // it fails if the connection is gone
	}
}

// finish bounds the writing of what is still buffered.
func (w *watchedWriter) finish() { w.endBy(time.Now().Add(w.stall)) }

func (w *watchedWriter) Write(data []byte) (int, error) {
	w.alarm.Reset(w.stall)
	defer w.alarm.Stop()
	return w.ResponseWriter.Write(data)
}

func (w *watchedWriter) FlushError() error {
	w.alarm.Reset(w.stall)
	defer w.alarm.Stop()
	return http.NewResponseController(w.ResponseWriter).Flush()
}

// Flush is for gRPC, which learns of a failure from the request's context.
func (w *watchedWriter) Flush() { _ = w.FlushError() }
