package preemptioncost

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/codec/facts"
	"github.com/ebb-scheduler/ebb/services/internal/codec/snapshotv1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/cost"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/preemptioncost/core"
)

// MarshalBinary returns a snapshot of the state that the log builds.
func (s *Service) MarshalBinary() ([]byte, error) {
	state := s.Snapshot()
	saved := &snapshotv1.PreemptionCost{
		Config: facts.EncodeConfig(state.Config), Revision: state.Revision, DueTime: codec.EncodeTime(state.Due),
		NodePools: map[string]string{}, Models: map[string]*ebbv1.CostModelPublished{},
	}
	for node, pool := range state.PoolOf {
		saved.NodePools[string(node)] = string(pool)
	}
	for pool, model := range state.Models {
		saved.Models[string(pool)] = codec.EncodeCostModel(model)
	}
	return proto.MarshalOptions{Deterministic: true}.Marshal(saved)
}

// UnmarshalBinary restores a snapshot into a new service.
func (s *Service) UnmarshalBinary(data []byte) error {
	var saved snapshotv1.PreemptionCost
	if err := proto.Unmarshal(data, &saved); err != nil {
		return fmt.Errorf("decode the snapshot of preemption-cost: %w", err)
	}
	state := core.Snapshot{
		Config: facts.DecodeConfig(saved.GetConfig()), Revision: saved.GetRevision(),
		Due: codec.DecodeTime(saved.GetDueTime()), PoolOf: map[work.NodeName]work.Pool{},
		Models: map[work.Pool]cost.Model{},
	}
	for node, pool := range saved.GetNodePools() {
		state.PoolOf[work.NodeName(node)] = work.Pool(pool)
	}
	for pool, model := range saved.GetModels() {
		state.Models[work.Pool(pool)] = codec.DecodeCostModel(model)
	}
	s.Restore(state)
	return nil
}
