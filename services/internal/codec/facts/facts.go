// Package facts converts snapshots of domain state to and from the protobuf messages in which they are stored.
package facts

import (
	"slices"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/codec/snapshotv1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/meter"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// plain returns the event that a message holds, which is of a kind that the caller knows.
func plain[E event.Event](encoded *ebbv1.Event) E {
	decoded, _ := codec.DecodeEvent(encoded)
	return decoded.(E)
}

// EncodePrices returns the protobuf form of a history of prices.
func EncodePrices(periods []rating.Period) []*snapshotv1.PricePeriod {
	return codec.Each(periods, func(p rating.Period) *snapshotv1.PricePeriod {
		return &snapshotv1.PricePeriod{StartTime: codec.EncodeTime(p.From), Prices: codec.EncodePrices(p.List)}
	})
}

// DecodePrices returns the plain form of a history of prices.
func DecodePrices(periods []*snapshotv1.PricePeriod) []rating.Period {
	return codec.Each(periods, func(p *snapshotv1.PricePeriod) rating.Period {
		return rating.Period{From: codec.DecodeTime(p.GetStartTime()), List: codec.DecodePrices(p.GetPrices())}
	})
}

// EncodeProgress returns the protobuf form of a tally.
func EncodeProgress(t work.Tally) *snapshotv1.Progress {
	return &snapshotv1.Progress{
		Jobs: int64(t.Jobs), Started: int64(t.Started), Ended: int64(t.Ended),
		Unsuccessful: int64(t.Unsuccessful), NeverStarted: int64(t.NeverStarted),
	}
}

// DecodeProgress returns the plain form of a tally.
func DecodeProgress(p *snapshotv1.Progress) work.Tally {
	return work.Tally{
		Jobs: int(p.GetJobs()), Started: int(p.GetStarted()), Ended: int(p.GetEnded()),
		Unsuccessful: int(p.GetUnsuccessful()), NeverStarted: int(p.GetNeverStarted()),
	}
}

func encodeMeter(m meter.Meter) *snapshotv1.Meter {
	last, marks := m.Readings()
	encoded := &snapshotv1.Meter{GpuMillis: int64(m.GPUs())}
	for _, r := range slices.Concat([]meter.Reading{last}, marks) {
		encoded.UnixMillis, encoded.Totals = append(encoded.UnixMillis, r.At), append(encoded.Totals, int64(r.Total))
	}
	return encoded
}

func decodeMeter(m *snapshotv1.Meter) meter.Meter {
	readings := make([]meter.Reading, len(m.GetTotals()))
	for i, total := range m.GetTotals() {
		readings[i] = meter.Reading{At: m.GetUnixMillis()[i], Total: unit.GPUTime(total)}
	}
	return meter.Of(unit.GPUs(m.GetGpuMillis()), readings[0], readings[1:])
}

func encodeJobIDs(ids []work.JobID) []uint64 {
	return codec.Each(ids, func(id work.JobID) uint64 { return uint64(id) })
}

func decodeJobIDs(ids []uint64) []work.JobID {
	return codec.Each(ids, func(id uint64) work.JobID { return work.JobID(id) })
}
