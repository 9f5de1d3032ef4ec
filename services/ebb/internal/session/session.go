// Package session is the client side of a connection to a worker. The connection can reach the worker's terminal, a
// command that runs inside the worker, or one of its ports.
package session

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/tty"
	"github.com/ebb-scheduler/ebb/services/internal/codec/link"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

// A Session copies a worker's output to Output, or else to this program's own.
type Session struct {
	Request  *ebbv1.SessionRequest
	Input    <-chan *ebbv1.SessionFrame
	Output   io.Writer
	Opened   func(offset int64)  // may be nil
	ClosesIn func(time.Duration) // only a job's own terminal needs it
	// Offset is that of the next output.
	Offset int64
}

// Run connects once, and returns the exit code that the worker ends the session with.
func (s *Session) Run(ctx context.Context, api ebbv1.EbbServiceClient) (int, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := api.OpenSession(ctx)
	if err != nil {
		return 0, err
	}
	_ = stream.Send(link.Open(s.Request)) // receiving says why it failed
	for worker := link.New(stream); err == nil; {
		var frame *ebbv1.SessionFrame
		frame, err = worker.Recv()
		switch kind := frame.GetKind().(type) {
		case *ebbv1.SessionFrame_Opened:
			if s.Opened != nil {
				s.Opened(kind.Opened.GetOffset())
			}
			s.Offset = kind.Opened.GetOffset()
			go s.sendInput(worker)
		case *ebbv1.SessionFrame_Output:
			s.Offset += int64(len(kind.Output))
			_, err = cmp.Or(s.Output, io.Writer(os.Stdout)).Write(kind.Output)
		case *ebbv1.SessionFrame_ErrorOutput:
			_, err = os.Stderr.Write(kind.ErrorOutput)
		case *ebbv1.SessionFrame_ClosesIn:
			s.ClosesIn(kind.ClosesIn.AsDuration())
		case *ebbv1.SessionFrame_Refusal:
			err = errors.New(show.Text(kind.Refusal))
		case *ebbv1.SessionFrame_End:
			return int(kind.End.GetExitCode()), nil
		}
	}
	if errors.Is(err, io.EOF) {
		err = status.Error(codes.Unavailable, "the connection to the job was lost")
	}
	return 0, err
}

func (s *Session) sendInput(worker *link.Link) {
	for {
		select {
		case frame := <-s.Input:
			_ = worker.Send(frame) // a link that has failed is done
		case <-worker.Done():
			return
		}
	}
}

// InTerminal calls a function with the terminal raw, and stops it if the user leaves or this program is told to.
func InTerminal(ctx context.Context, terminal *tty.Terminal, use func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-terminal.Detached:
			cancel()
		case <-ctx.Done():
		}
	}()
	return terminal.Raw(func() error {
		if err := use(ctx); ctx.Err() == nil {
			return err
		}
		return tty.ErrDetached
	})
}
