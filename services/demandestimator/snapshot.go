package demandestimator

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/ebb-scheduler/ebb/services/demandestimator/core"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/codec/facts"
	"github.com/ebb-scheduler/ebb/services/internal/codec/snapshotv1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery"
)

// MarshalBinary returns a snapshot of the state that the log builds.
func (s *Service) MarshalBinary() ([]byte, error) {
	state := s.Snapshot()
	saved := &snapshotv1.DemandEstimator{
		Config: facts.EncodeConfig(state.Config), Revision: state.Revision, DueTime: codec.EncodeTime(state.Due),
	}
	for key, digest := range state.Imported {
		day := &snapshotv1.ImportedDay{Pool: string(key.Pool), Day: key.Day, Digest: digest[:]}
		saved.Imported = append(saved.Imported, day)
	}
	slices.SortFunc(saved.Imported, func(a, b *snapshotv1.ImportedDay) int {
		return cmp.Or(cmp.Compare(a.GetPool(), b.GetPool()), cmp.Compare(a.GetDay(), b.GetDay()))
	})
	return proto.MarshalOptions{Deterministic: true}.Marshal(saved)
}

// UnmarshalBinary restores a snapshot into a new service.
func (s *Service) UnmarshalBinary(data []byte) error {
	var saved snapshotv1.DemandEstimator
	if err := proto.Unmarshal(data, &saved); err != nil {
		return fmt.Errorf("decode the snapshot of the demand estimator: %w", err)
	}
	state := core.Snapshot{
		Config: facts.DecodeConfig(saved.GetConfig()), Revision: saved.GetRevision(),
		Due: codec.DecodeTime(saved.GetDueTime()), Imported: map[ledgerquery.PoolDay]core.Digest{},
	}
	for _, day := range saved.GetImported() {
		var digest core.Digest
		copy(digest[:], day.GetDigest())
		state.Imported[ledgerquery.PoolDay{Pool: work.Pool(day.GetPool()), Day: day.GetDay()}] = digest
	}
	s.Restore(state)
	return nil
}
