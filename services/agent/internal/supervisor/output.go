package supervisor

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/unit"
)

// MaxOutput is how much of a worker's output is kept.
const MaxOutput = 32 * unit.MiB

// output copies a worker's pipe to a file.
type output struct {
	pipe *os.File
	done chan struct{}
}

// capture returns the end of a pipe for the worker to write to. A job is never blocked or killed
// for what it prints: beyond the limit, or once the disk is full, the rest is dropped.
func capture(path string) (*output, *os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, nil, err
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	o := &output{pipe: reader, done: make(chan struct{})}
	go func() {
		defer close(o.done)
		defer file.Close()
		// Hiding the file's own methods keeps the copy to plain reads, which a deadline can end.
		if _, err := io.CopyN(struct{ io.Writer }{file}, reader, int64(MaxOutput)); err == nil {
			fmt.Fprintf(file, "\n[ebb: output has reached its limit of %s; the rest is dropped]\n", MaxOutput)
		}
		_, _ = io.Copy(io.Discard, reader)
	}()
	return o, writer, nil
}

// finish waits for the last of the output, but not for an outsider that was handed the pipe.
func (o *output) finish() {
	_ = o.pipe.SetReadDeadline(time.Now().Add(5 * time.Second)) // pipes support it
	<-o.done
}
