package delivery

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/ebb-scheduler/ebb/services/delivery/core"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/codec/snapshotv1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// State is the core with its snapshots. The service and the dispatcher each fold one.
type State struct{ *core.Core }

// NewState returns the state of an empty log.
func NewState() State { return State{core.New()} }

// MarshalBinary returns a snapshot of the state that the log builds.
func (s State) MarshalBinary() ([]byte, error) {
	state := s.Snapshot()
	saved := &snapshotv1.Deliveries{
		Destinations:    codec.Each(state.Destinations, encodeDestination),
		Revision:        state.Revision,
		HadStripe:       state.HadStripe,
		BudgetPaths:     map[uint32]string{},
		OrganizationIds: codec.Each(state.Organizations, func(id work.BudgetID) uint32 { return uint32(id) }),
	}
	for id, path := range state.Paths {
		saved.BudgetPaths[uint32(id)] = path
	}
	return proto.MarshalOptions{Deterministic: true}.Marshal(saved)
}

// UnmarshalBinary restores a snapshot into a new state.
func (s State) UnmarshalBinary(data []byte) error {
	var saved snapshotv1.Deliveries
	if err := proto.Unmarshal(data, &saved); err != nil {
		return fmt.Errorf("decode the snapshot of deliveries: %w", err)
	}
	state := core.Snapshot{
		Destinations: codec.Each(saved.GetDestinations(), decodeDestination),
		Revision:     saved.GetRevision(),
		HadStripe:    saved.GetHadStripe(),
		Paths:        map[work.BudgetID]string{},
		Organizations: codec.Each(saved.GetOrganizationIds(), func(id uint32) work.BudgetID {
			return work.BudgetID(id)
		}),
	}
	for id, path := range saved.GetBudgetPaths() {
		state.Paths[work.BudgetID(id)] = path
	}
	s.Restore(state)
	return nil
}

func encodeDestination(d *core.Destination) *snapshotv1.Destination {
	return &snapshotv1.Destination{
		Settings:      codec.EncodeDestination(d.DestinationSet),
		FirstRevision: d.FirstRevision,
		Disabled:      d.Disabled,
		Cursor:        codec.EncodeEventPlace(d.Cursor),
		Sent:          d.Sent,
		Open:          codec.Each(d.Open, encodeRecord),
		Recent:        codec.Each(d.Recent, encodeRecord),
		Rewrites: codec.Each(d.Rewrites, func(r core.Rewrite) *snapshotv1.LogRewrite {
			return &snapshotv1.LogRewrite{AfterPosition: r.After, Time: codec.EncodeTime(r.At)}
		}),
	}
}

func decodeDestination(d *snapshotv1.Destination) *core.Destination {
	return &core.Destination{
		DestinationSet: codec.DecodeDestination(d.GetSettings()),
		FirstRevision:  d.GetFirstRevision(),
		Disabled:       d.GetDisabled(),
		Cursor:         codec.DecodeEventPlace(d.GetCursor()),
		Sent:           d.GetSent(),
		Open:           codec.Each(d.GetOpen(), decodeRecord),
		Recent:         codec.Each(d.GetRecent(), decodeRecord),
		Rewrites: codec.Each(d.GetRewrites(), func(r *snapshotv1.LogRewrite) core.Rewrite {
			return core.Rewrite{After: r.GetAfterPosition(), At: codec.DecodeTime(r.GetTime())}
		}),
	}
}

func encodeRecord(r core.Record) *snapshotv1.TrackedDelivery {
	return &snapshotv1.TrackedDelivery{
		Delivery:   codec.EncodeDelivery(r.Delivery),
		OpenTime:   codec.EncodeTime(r.OpenedAt),
		UpdateTime: codec.EncodeTime(r.UpdatedAt),
	}
}

func decodeRecord(r *snapshotv1.TrackedDelivery) core.Record {
	return core.Record{
		Delivery:  codec.DecodeDelivery(r.GetDelivery()),
		OpenedAt:  codec.DecodeTime(r.GetOpenTime()),
		UpdatedAt: codec.DecodeTime(r.GetUpdateTime()),
	}
}
