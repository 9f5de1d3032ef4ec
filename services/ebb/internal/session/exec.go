package session

import (
	"context"
	"io"
	"net"
	"os"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/tty"
	"github.com/ebb-scheduler/ebb/services/internal/codec/link"
)

// Exec runs a request's command inside a job with this program's standard files, and returns its exit code.
func Exec(
	ctx context.Context, api ebbv1.EbbServiceClient, request *ebbv1.SessionRequest, inTerminal bool,
) (code int, err error) {
	s := &Session{Request: request}
	if !inTerminal {
		s.Input = framesOf(ctx, os.Stdin)
		return s.Run(ctx, api)
	}
	if request.Terminal, err = tty.Size(); err != nil {
		return 0, err
	}
	terminal := tty.New()
	request.TerminalType, s.Input = os.Getenv("TERM"), terminal.Frames
	err = InTerminal(ctx, terminal, func(ctx context.Context) (err error) {
		code, err = s.Run(ctx, api)
		return err
	})
	return code, err
}

// Forward joins a connection to a request's port of a worker, until the worker's side has closed it.
func Forward(ctx context.Context, api ebbv1.EbbServiceClient, request *ebbv1.SessionRequest, conn net.Conn) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	_, err := (&Session{Request: request, Input: framesOf(ctx, conn), Output: conn}).Run(ctx, api)
	return err
}

func framesOf(ctx context.Context, input io.Reader) <-chan *ebbv1.SessionFrame {
	frames := make(chan *ebbv1.SessionFrame)
	send := func(frame *ebbv1.SessionFrame) {
		select {
		case frames <- frame:
		case <-ctx.Done():
		}
	}
	go func() {
		for err := error(nil); err == nil; {
			data, n := make([]byte, link.MaxData), 0
			n, err = input.Read(data)
			if n > 0 {
				send(link.Input(data[:n]))
			}
		}
		send(&ebbv1.SessionFrame{Kind: &ebbv1.SessionFrame_EndOfInput{EndOfInput: true}})
	}()
	return frames
}
