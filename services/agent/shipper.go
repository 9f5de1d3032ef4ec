package agent

import (
	"context"
	"log/slog"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/agent/internal/clock"
	"github.com/ebb-scheduler/ebb/services/agent/internal/workerdir"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

const (
	chunkSize = 256 << 10
	// floodPause holds a job that prints without end to 8 MiB a second, since its output shares a disk with the log.
	floodPause = time.Second / (8 << 20 / chunkSize)
	// An exit is reported once the output is stored, or once storing it has failed for this long.
	outputPatience = 10 * time.Second
)

// A shipper sends one worker's output to the gateway.
type shipper struct {
	id     work.WorkerID
	dir    workerdir.Dir
	node   work.NodeName
	client ebbv1.AgentServiceClient
	logger *slog.Logger

	offset    int64
	shippedAt time.Time
}

// resume goes on from where the last connection was.
func (s *shipper) resume() {
	shipped, _, _ := s.dir.Shipped().Load() // without it, output is sent again, which does no harm
	s.offset, s.shippedAt = shipped.Offset, time.Now()
}

// ship sends the next chunk of output, and reports whether there is no more worth waiting for.
func (s *shipper) ship(ctx context.Context) (drained bool) {
	data, offset, err := s.dir.ReadOutput(s.offset, chunkSize)
	if err == nil && len(data) > 0 {
		_, err = s.client.SaveOutput(ctx, &ebbv1.SaveOutputRequest{Node: string(s.node), Chunk: &ebbv1.OutputChunk{
			Attempt: codec.EncodeAttemptID(s.id.Attempt), Worker: uint32(s.id.Rank), Offset: offset, Data: data,
		}})
	}
	switch {
	case err == nil:
		return s.advance(ctx, offset, len(data))
	case status.Code(err) == codes.NotFound:
		return true // the cluster has long forgotten this worker
	case time.Since(s.shippedAt) > outputPatience:
		s.logger.Warn("a worker's output is not being stored", "attempt", s.id.Attempt, "error", err)
		s.shippedAt = time.Now()
		return true
	}
	clock.Sleep(ctx, lastPoll)
	return false
}

func (s *shipper) advance(ctx context.Context, offset int64, length int) (drained bool) {
	s.offset, s.shippedAt = offset+int64(length), time.Now()
	if length == 0 {
		return true
	}
	_ = s.dir.Shipped().Store(workerdir.Shipped{Offset: s.offset}) // see resume
	if length == chunkSize && offset >= work.OutputHead {
		clock.Sleep(ctx, floodPause)
	}
	return length < chunkSize && !workerdir.EndsSegment(s.offset)
}
