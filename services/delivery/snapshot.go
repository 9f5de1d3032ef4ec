package delivery

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/ebb-scheduler/ebb/services/delivery/core"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/codec/snapshotv1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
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
		Notifier:        encodeNotifier(state.Notifier),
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
		Notifier:     decodeNotifier(saved.GetNotifier()),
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
		CreditMicros: encodeCredits(d.Credits),
		Totals:       encodeTotals(d.Totals),
	}
}

func decodeDestination(d *snapshotv1.Destination) *core.Destination {
	return &core.Destination{
		DestinationSet: codec.DecodeDestination(d.GetSettings()),
		Balances:       decodeBalances(d),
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

func encodeCredits(credits map[string]money.Micros) map[string]int64 {
	encoded := map[string]int64{}
	for customer, credit := range credits {
		encoded[customer] = int64(credit)
	}
	return encoded
}

func encodeTotals(totals map[core.Period]money.Micros) []*snapshotv1.MeterTotal {
	periods := slices.SortedFunc(maps.Keys(totals), func(a, b core.Period) int {
		return cmp.Or(cmp.Compare(a.Meter, b.Meter), cmp.Compare(a.Customer, b.Customer), cmp.Compare(a.Month, b.Month))
	})
	return codec.Each(periods, func(p core.Period) *snapshotv1.MeterTotal {
		return &snapshotv1.MeterTotal{
			Meter: p.Meter, Customer: p.Customer, Month: int32(p.Month), TotalMicros: int64(totals[p]),
		}
	})
}

func decodeBalances(d *snapshotv1.Destination) core.Balances {
	balances := core.NewBalances()
	for customer, credit := range d.GetCreditMicros() {
		balances.Credits[customer] = money.Micros(credit)
	}
	for _, t := range d.GetTotals() {
		period := core.Period{Meter: t.GetMeter(), Customer: t.GetCustomer(), Month: rating.Month(t.GetMonth())}
		balances.Totals[period] = money.Micros(t.GetTotalMicros())
	}
	return balances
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
