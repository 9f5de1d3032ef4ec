package nodesession

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/apierror"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/jobdata/output"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/storage/diskspace"
)

// Output stores what agents send of their workers' output.
type Output struct {
	View  *view.Jobs
	Nodes *view.Nodes
	Store *output.Store
	Disk  *diskspace.Gauge
}

// SaveOutput implements ebb.v1.AgentService.
func (s Output) SaveOutput(ctx context.Context, r *ebbv1.SaveOutputRequest) (*ebbv1.SaveOutputResponse, error) {
	if err := checkNode(ctx, s.Nodes, r.GetNode()); err != nil {
		return nil, err
	}
	if !s.Disk.TakesExtras() {
		return nil, status.Error(codes.ResourceExhausted, "the disk that holds the event log is nearly full")
	}
	id := work.WorkerID{Attempt: codec.DecodeAttemptID(r.GetChunk().GetAttempt()), Rank: int(r.GetChunk().GetWorker())}
	if !s.View.WasOn(id, work.NodeName(r.GetNode())) { // the worker may be newer than this gateway's view
		if err := s.View.Sync(ctx); err != nil {
			return nil, apierror.Unavailable(err)
		}
		if !s.View.WasOn(id, work.NodeName(r.GetNode())) {
			return nil, status.Errorf(codes.NotFound, "node %.40q has had no worker %d of attempt %s lately",
				r.GetNode(), id.Rank, id.Attempt)
		}
	}
	return &ebbv1.SaveOutputResponse{}, apierror.Unavailable(s.Store.Save(ctx, r.GetChunk()))
}
