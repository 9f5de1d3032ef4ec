package console

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/present/chart"
)

type spotPage struct {
	Pools, Periods, Guarantees []choice
	Period                     string
	Quota                      *ebbv1.PoolQuota // nil if no pool has GPUs
	Offer                      *ebbv1.GuaranteeQuota
	History                    *ebbv1.SpotHistory
	Plots                      []chart.Plot
	Outcomes                   *ebbv1.GuaranteeOutcomes // nil if no attempt had the guarantee
}

func (v *visit) spot() (page, error) {
	quota, err := v.API.GetQuota(v.ctx, &ebbv1.GetQuotaRequest{})
	if err != nil {
		return page{}, err
	}
	pools := slices.SortedStableFunc(slices.Values(quota.GetPools()), func(a, b *ebbv1.PoolQuota) int {
		return cmp.Compare(b.GetCapacityGpus(), a.GetCapacityGpus())
	})
	p := &spotPage{}
	shown := page{template: "spot", Title: "Spot", Data: p}
	p.Quota, p.Pools, err = choose(v, "pool", pools, (*ebbv1.PoolQuota).GetPool)
	if err != nil || p.Quota == nil {
		return shown, err
	}
	if p.Offer, p.Guarantees, err = choose(v, "guarantee", p.Quota.GetGuarantees(),
		func(g *ebbv1.GuaranteeQuota) string { return duration(g.GetGuarantee()) }); err != nil {
		return shown, err
	}
	var period time.Duration
	if period, p.Periods, err = choose(v, "since", []time.Duration{7 * unit.Day, unit.Day, 30 * unit.Day},
		unit.FormatDuration); err != nil {
		return shown, err
	}
	p.Periods[0], p.Periods[1] = p.Periods[1], p.Periods[0] // the usual one is not the shortest
	if p.History, err = v.spotHistory(p.Quota.GetPool(), period); err != nil {
		return shown, err
	}
	p.Period = span(period)
	if pools := p.History.GetPools(); len(pools) > 0 {
		pool := pools[0]
		for _, outcomes := range pool.GetOutcomes() {
			if outcomes.GetGuarantee().AsDuration() == p.Offer.GetGuarantee().AsDuration() {
				p.Outcomes = outcomes
			}
		}
		p.Plots = drawSpot(p.History, pool.GetSteps(), p.Offer.GetGuarantee().AsDuration())
	}
	return shown, nil
}

// spotHistory takes the finer steps of a day for a pool that has no more history than that.
func (v *visit) spotHistory(pool string, period time.Duration) (*ebbv1.SpotHistory, error) {
	history, err := v.API.GetSpotHistory(v.ctx, &ebbv1.GetSpotHistoryRequest{Pool: pool, Since: durationpb.New(period)})
	for _, p := range history.GetPools() {
		if steps := p.GetSteps(); period > unit.Day && len(steps) > 0 &&
			v.Now.Sub(steps[0].GetStartTime().AsTime()) < unit.Day {
			return v.spotHistory(pool, unit.Day)
		}
	}
	return history, err
}
