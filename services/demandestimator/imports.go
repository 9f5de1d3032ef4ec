package demandestimator

import (
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
)

// Handle decides one command.
func (s *Service) Handle(now time.Time, command *busv1.Command) *busv1.Reply {
	if command.GetImportDemand() == nil {
		return bus.Refuse(refusal.Invalid.Errorf("the demand estimator does not know this command"))
	}
	past, err := s.decode(command.GetImportDemand())
	if err != nil {
		return bus.Refuse(err)
	}
	decided, err := s.Import(now, past, command.GetActor())
	if err != nil {
		return bus.Refuse(err)
	}
	s.decided = append(s.decided, decided...)
	return &busv1.Reply{Kind: &busv1.Reply_Imported{Imported: &ebbv1.ImportDemandResponse{Changed: len(decided) > 0}}}
}

func (s *Service) decode(r *ebbv1.ImportDemandRequest) (past event.PastDemand, err error) {
	gpus := func(count float64) unit.GPUs {
		g, ok := unit.GPUsOf(count)
		if !ok {
			err = refusal.Invalid.Errorf("a sample is %g, expected a number of GPUs such as 8 or 0.5", count)
		}
		return g
	}
	series := func(levels, peaks []float64) event.DemandSeries {
		return event.DemandSeries{Levels: codec.Each(levels, gpus), Peaks: codec.Each(peaks, gpus)}
	}
	past = event.PastDemand{
		Pool: work.Pool(r.GetPool()), Start: codec.DecodeTime(r.GetStartTime()),
		DemandSeries: series(r.GetLevelGpus(), r.GetPeakGpus()),
	}
	for _, o := range r.GetOrganizations() {
		id := s.Organization(o.GetOrganization())
		if id == 0 {
			return past, refusal.Invalid.Errorf("organization is %.80q, expected a budget at the top level",
				o.GetOrganization())
		}
		past.Organizations = append(past.Organizations, event.OrganizationSeries{
			Organization: id, DemandSeries: series(o.GetLevelGpus(), o.GetPeakGpus()),
		})
	}
	return past, err
}
