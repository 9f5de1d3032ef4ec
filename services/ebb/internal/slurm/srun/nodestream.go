package srun

import (
	"context"
	"fmt"
	"sync"

	"google.golang.org/grpc"

	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/peer"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/stepv1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
)

// A nodeStream is srun's connection to one node of its step.
type nodeStream struct {
	name  string
	share *stepv1.Share
	conn  *grpc.ClientConn

	sending sync.Mutex
	stream  grpc.BidiStreamingClient[stepv1.TaskInput, stepv1.TaskOutput]
}

// news is something that a node has said, or the end of what it says.
type news struct {
	node   *nodeStream
	output *stepv1.TaskOutput
	err    error // io.EOF once all its tasks are done
}

// launch starts the node's tasks, and passes on what the node says from then on.
func (n *nodeStream) launch(ctx context.Context, c peer.Credentials, launch *stepv1.Launch, to chan<- news) error {
	conn, err := c.Dial(n.share.GetAddress())
	if err != nil {
		return err
	}
	n.conn = conn
	if n.stream, err = stepv1.NewTaskServiceClient(conn).RunTasks(ctx); err != nil {
		return fmt.Errorf("%s cannot be reached at %s: %s", n.name, n.share.GetAddress(), codec.ErrorText(err))
	}
	n.send(&stepv1.TaskInput{Kind: &stepv1.TaskInput_Launch{Launch: launch}})
	go func() {
		for err := error(nil); err == nil; {
			var output *stepv1.TaskOutput
			output, err = n.stream.Recv()
			to <- news{n, output, err}
		}
	}()
	return nil
}

func (n *nodeStream) send(input *stepv1.TaskInput) {
	n.sending.Lock()
	defer n.sending.Unlock()
	_ = n.stream.Send(input) // receiving says why it failed
}

// abandonIfDead ends the stream of a node that does not answer.
func (n *nodeStream) abandonIfDead(ctx context.Context) {
	if !peer.Answers(ctx, n.conn) {
		n.conn.Close()
	}
}
