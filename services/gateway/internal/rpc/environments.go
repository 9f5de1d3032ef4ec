package rpc

import (
	"context"
	"errors"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/jobdata/environment"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
)

// takeVariables moves the values and the script out of a request, so that they go no further than the gateway.
// Those of a request that makes no job are swept up with the rest.
func (s *Server) takeVariables(ctx context.Context, r *ebbv1.SubmitJobRequest) (*ebbv1.Environment, error) {
	variables := environment.Variables(r.GetEnv())
	taken, err := work.Environment{Names: variables.Names()}, variables.Check()
	if script := r.GetScript(); err == nil && script != nil {
		variables, err = variables.With(script)
	}
	if r.Env, r.Script = nil, nil; err == nil && len(variables) > 0 && !r.GetDryRun() {
		taken.Key, err = s.Environments.Put(ctx, time.Now(), variables)
	}
	if _, refused := errors.AsType[*refusal.Error](err); refused {
		return nil, bus.Status(err)
	}
	return codec.EncodeEnvironment(taken), unavailable(err)
}

func (s *Server) giveVariables(ctx context.Context, orders view.Orders) error {
	for key, workers := range orders.Environments {
		variables, err := s.Environments.Get(ctx, key)
		if err != nil && !errors.Is(err, environment.ErrGone) {
			return unavailable(err)
		}
		variables, script := variables.Split()
		for _, w := range workers {
			if w.Env, w.Script = variables, script; err != nil {
				w.Obstacle = err.Error()
			}
		}
	}
	return nil
}
