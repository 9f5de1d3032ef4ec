package workerdir

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"runtime"

	"google.golang.org/protobuf/encoding/protodelim"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// A Socket is where a supervisor takes one kind of session. Its directory is closed to all but the agent's user.
type Socket string

// The sockets.
const (
	TerminalSocket Socket = "terminal.sock"
	ExecSocket     Socket = "exec.sock"
	PortSocket     Socket = "port.sock"
)

// Listen makes a socket, which goes with the directory.
func (d Dir) Listen(socket Socket) (*net.UnixListener, error) {
	return atSocket(d, socket, func(path string) (*net.UnixListener, error) {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
		if err == nil {
			listener.SetUnlinkOnClose(false)
		}
		return listener, err
	})
}

// Dial connects to the supervisor.
func (d Dir) Dial(ctx context.Context, socket Socket) (net.Conn, error) {
	return atSocket(d, socket, func(path string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", path)
	})
}

// atSocket goes by way of a descriptor where it can, since a socket's path may have only about 100 bytes.
func atSocket[T any](d Dir, socket Socket, use func(path string) (T, error)) (none T, _ error) {
	if runtime.GOOS != "linux" {
		return use(d.file(string(socket)))
	}
	dir, err := os.Open(string(d))
	if err != nil {
		return none, err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), socket))
}

// A Conn carries a session's frames between an agent and a supervisor.
type Conn struct {
	net.Conn
	reader *bufio.Reader
}

// Framed returns the Conn of a connection.
func Framed(conn net.Conn) Conn { return Conn{conn, bufio.NewReader(conn)} }

// Send writes a frame.
func (c Conn) Send(frame *ebbv1.SessionFrame) error {
	_, err := protodelim.MarshalTo(c, frame)
	return err
}

// Recv reads a frame.
func (c Conn) Recv() (*ebbv1.SessionFrame, error) {
	frame := &ebbv1.SessionFrame{}
	return frame, protodelim.UnmarshalFrom(c.reader, frame)
}
