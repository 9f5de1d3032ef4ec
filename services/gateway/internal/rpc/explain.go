package rpc

import (
	"context"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
)

// A read goes without the reasons why its jobs wait rather than wait longer than this for them.
const reasonsTimeout = time.Second

// ExplainJob implements ebb.v1.EbbService.
func (s *Server) ExplainJob(ctx context.Context, r *ebbv1.ExplainJobRequest) (*ebbv1.Explanation, error) {
	t, err := s.target(ctx, "id", r.GetId(), authz.See)
	if err != nil {
		return nil, err
	}
	if first := s.View.FirstWaiting(t.Job); t.Whole && first != 0 {
		t = work.Target{Job: first}
	}
	reply, err := s.command(ctx, &busv1.Command{Kind: &busv1.Command_Explain{Explain: uint64(t.Job)}})
	if err != nil {
		return nil, err
	}
	job, err := s.find(ctx, t)
	if err != nil {
		return nil, err
	}
	if e := reply.GetExplanation(); e != nil {
		e.JobId, e.State = job.GetId(), ebbv1.State_STATE_QUEUED
		s.concealOthers(caller(ctx), e)
		return e, nil
	}
	return &ebbv1.Explanation{JobId: job.GetId(), State: job.GetState(), Reason: job.GetReason()}, nil
}

// addReasons asks placement why the queued jobs wait.
func (s *Server) addReasons(ctx context.Context, jobs []*ebbv1.Job) {
	queued, ids := map[uint64]*ebbv1.Job{}, &busv1.JobIds{}
	for _, job := range jobs {
		if id := numberOf(job); job.GetState() == ebbv1.State_STATE_QUEUED {
			if job.GetArray() != nil {
				id = s.View.FirstWaiting(id)
			}
			queued[uint64(id)], ids.Jobs = job, append(ids.Jobs, uint64(id))
		}
	}
	if len(queued) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, reasonsTimeout)
	defer cancel()
	reply, err := bus.Placement.Call(ctx, s.Conn, &busv1.Command{Kind: &busv1.Command_Reasons{Reasons: ids}})
	for id, job := range queued {
		if job.Reason = reply.GetReasons().GetByJob()[id]; err != nil {
			job.Reason = "placement does not answer"
		}
	}
}
