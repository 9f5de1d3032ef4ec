package view

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/codec/facts"
	"github.com/ebb-scheduler/ebb/services/internal/codec/snapshotv1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/snapshot"
)

// Resume is New, but as of the view's snapshot if there is one. It has more taken until the context ends.
func Resume(ctx context.Context, snapshots *snapshot.Store, log port.LogReader, maxFinished int) *View {
	kind := snapshot.Kind{Name: "view", Settings: fmt.Sprint(maxFinished)}
	fresh := func() *folder { return (*folder)(New(log, maxFinished)) }
	loaded, _ := snapshot.Load(ctx, snapshots, kind, fresh)
	snapshots.Keep(ctx, kind, func() snapshot.State { return fresh() })
	return (*View)(loaded)
}

// Folded returns what the log builds. To change it is safe only while the view is not in use.
func (v *View) Folded() snapshot.State { return (*folder)(v) }

// MarshalBinary implements encoding.BinaryMarshaler.
func (f *folder) MarshalBinary() ([]byte, error) {
	return proto.MarshalOptions{Deterministic: true}.Marshal(&snapshotv1.View{
		Position: f.position,
		Cluster:  facts.EncodeCluster(f.state.Snapshot()),
		Books:    facts.EncodeBooks(f.Billing.books.Snapshot()),
		Grants:   f.Tokens.grants.Snapshot(),
		Config:   f.Config.snapshot(),
		Jobs:     f.Jobs.snapshot(),
		Capacity: f.Capacity.snapshot(),
		Timeline: f.Timeline.snapshot(),
	})
}

// UnmarshalBinary implements encoding.BinaryUnmarshaler, for an empty view.
func (f *folder) UnmarshalBinary(data []byte) error {
	var s snapshotv1.View
	if err := proto.Unmarshal(data, &s); err != nil {
		return fmt.Errorf("decode the snapshot of the view: %w", err)
	}
	if err := f.state.Restore(facts.DecodeCluster(s.GetCluster())); err != nil {
		return err
	}
	f.position = s.GetPosition()
	f.Tokens.grants.Restore(s.GetGrants())
	f.Config.restore(s.GetConfig())
	f.Jobs.restore(s.GetJobs())
	f.Environments.recount()
	return errors.Join(
		f.Billing.books.Restore(facts.DecodeBooks(s.GetBooks())),
		f.Capacity.restore(s.GetCapacity()),
		f.Timeline.restore(s.GetTimeline()),
	)
}

func (v *Config) snapshot() *snapshotv1.ViewConfig {
	return &snapshotv1.ViewConfig{BudgetPaths: codec.CastKeys[uint32](v.paths), RevisionPositions: v.revisions}
}

func (v *Config) restore(s *snapshotv1.ViewConfig) {
	maps.Copy(v.paths, codec.CastKeys[work.BudgetID](s.GetBudgetPaths())) // other parts share the map
	maps.Copy(v.revisions, s.GetRevisionPositions())
}

func (v *Capacity) snapshot() *snapshotv1.ViewCapacity {
	return &snapshotv1.ViewCapacity{
		SpotHistory: v.spot.Snapshot(),
		Metrics:     facts.EncodeMetrics(v.metrics.Snapshot()),
		Forecasts: codec.Each(slices.Sorted(maps.Keys(v.forecasts)), func(pool work.Pool) *snapshotv1.ViewForecast {
			f := v.forecasts[pool]
			return &snapshotv1.ViewForecast{
				Forecast: codec.EncodeForecast(f.Forecast),
				Time:     codec.EncodeTime(f.at), OrganizationsTime: codec.EncodeTime(f.organizationsAt),
			}
		}),
	}
}

func (v *Capacity) restore(s *snapshotv1.ViewCapacity) error {
	for _, f := range s.GetForecasts() {
		latest := codec.DecodeForecast(f.GetForecast())
		v.forecasts[latest.Pool] = latestForecast{
			latest, codec.DecodeTime(f.GetTime()), codec.DecodeTime(f.GetOrganizationsTime()),
		}
	}
	v.spot.Restore(s.GetSpotHistory())
	return v.metrics.Restore(facts.DecodeMetrics(s.GetMetrics()), v.state)
}

func (v *Timeline) snapshot() *snapshotv1.ViewTimeline {
	return &snapshotv1.ViewTimeline{
		LatestTime: codec.EncodeTime(v.latest), Stride: v.stride,
		Milestones: codec.Each(v.milestones, codec.EncodeTime),
	}
}

func (v *Timeline) restore(s *snapshotv1.ViewTimeline) error {
	if s.GetStride() == 0 {
		return errors.New("the snapshot of the view has no timeline")
	}
	v.latest, v.stride = codec.DecodeTime(s.GetLatestTime()), s.GetStride()
	v.milestones = codec.Each(s.GetMilestones(), codec.DecodeTime)
	return nil
}
