package codec

import (
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

func encodeImport(e event.DemandImported) *ebbv1.Event {
	imported := &ebbv1.DemandImported{Pool: string(e.Pool), StartTime: EncodeTime(e.Start), Actor: e.Actor}
	imported.LevelGpuMillis, imported.PeakGpuMillis = EncodeSeries(e.DemandSeries)
	for _, o := range e.Organizations {
		levels, peaks := EncodeSeries(o.DemandSeries)
		imported.Organizations = append(imported.Organizations, &ebbv1.ImportedOrganization{
			Organization: uint32(o.Organization), LevelGpuMillis: levels, PeakGpuMillis: peaks,
		})
	}
	return &ebbv1.Event{Kind: &ebbv1.Event_DemandImported{DemandImported: imported}}
}

func decodeImport(e *ebbv1.DemandImported) event.DemandImported {
	return event.DemandImported{Actor: e.GetActor(), PastDemand: event.PastDemand{
		Pool:         work.Pool(e.GetPool()),
		Start:        DecodeTime(e.GetStartTime()),
		DemandSeries: DecodeSeries(e.GetLevelGpuMillis(), e.GetPeakGpuMillis()),
		Organizations: Each(e.GetOrganizations(), func(o *ebbv1.ImportedOrganization) event.OrganizationSeries {
			return event.OrganizationSeries{
				Organization: work.BudgetID(o.GetOrganization()),
				DemandSeries: DecodeSeries(o.GetLevelGpuMillis(), o.GetPeakGpuMillis()),
			}
		}),
	}}
}

// EncodeSeries returns a series in thousandths of a GPU.
func EncodeSeries(s event.DemandSeries) (levels, peaks []int64) {
	millis := func(g unit.GPUs) int64 { return int64(g) }
	return Each(s.Levels, millis), Each(s.Peaks, millis)
}

// DecodeSeries is the reverse of EncodeSeries.
func DecodeSeries(levels, peaks []int64) event.DemandSeries {
	gpus := func(millis int64) unit.GPUs { return unit.GPUs(millis) }
	return event.DemandSeries{Levels: Each(levels, gpus), Peaks: Each(peaks, gpus)}
}
