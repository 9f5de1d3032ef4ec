package codec

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// EncodeConfig returns the protobuf form of a config.
func EncodeConfig(c config.Config) *ebbv1.Config {
	return &ebbv1.Config{
		Budgets: Each(c.Budgets, EncodeBudget),
		Users: Each(c.Users, func(u config.User) *ebbv1.UserAccount {
			return &ebbv1.UserAccount{Name: u.Name, UnixUser: u.UnixUser}
		}),
		Policy:    string(c.Policy),
		Without:   Each(c.Without, retype[string, config.Part]),
		Jobs:      encodeJobRules(c.Jobs),
		Nodes:     encodeNodeRules(c.Nodes),
		Spot:      encodeSpotRules(c.Spot),
		Prices:    EncodePrices(c.Prices),
		Calendar:  encodeCalendar(c.Calendar),
		FairShare: encodeFairShareRules(c.FairShare),
		Debug:     encodeDebugRules(c.Debug),
		Api:       encodeAPIRules(c.API),
		Invoices:  &ebbv1.InvoiceRules{Issuer: c.Invoices.Issuer},
		Slurm:     encodeSlurmNames(c.Slurm),

		NodeTemplates: Each(c.NodeTemplates, EncodeTemplate),
		SignOn:        encodeSignOn(c.SignOn),
		Notifications: encodeNotificationRules(c.Notifications),
	}
}

// DecodeConfig returns the plain form of a config.
func DecodeConfig(c *ebbv1.Config) config.Config {
	return config.Config{
		Budgets: Each(c.GetBudgets(), DecodeBudget),
		Users: Each(c.GetUsers(), func(u *ebbv1.UserAccount) config.User {
			return config.User{Name: u.GetName(), UnixUser: u.GetUnixUser()}
		}),
		Policy:    config.Policy(c.GetPolicy()),
		Without:   Each(c.GetWithout(), retype[config.Part, string]),
		Jobs:      decodeJobRules(c.GetJobs()),
		Nodes:     decodeNodeRules(c.GetNodes()),
		Spot:      decodeSpotRules(c.GetSpot()),
		Prices:    DecodePrices(c.GetPrices()),
		Calendar:  decodeCalendar(c.GetCalendar()),
		FairShare: decodeFairShareRules(c.GetFairShare()),
		Debug:     decodeDebugRules(c.GetDebug()),
		API:       decodeAPIRules(c.GetApi()),
		Invoices:  config.InvoiceRules{Issuer: c.GetInvoices().GetIssuer()},
		Slurm:     decodeSlurmNames(c.GetSlurm()),

		NodeTemplates: Each(c.GetNodeTemplates(), DecodeTemplate),
		SignOn:        decodeSignOn(c.GetSignOn()),
		Notifications: decodeNotificationRules(c.GetNotifications()),
	}
}

func encodeFairShareRules(r config.FairShareRules) *ebbv1.FairShareRules {
	return &ebbv1.FairShareRules{
		Window: EncodeDuration(r.Window),
		ModelWeights: Each(r.ModelWeights, func(w config.ModelWeight) *ebbv1.ModelWeight {
			return &ebbv1.ModelWeight{Model: string(w.Model), WeightMillis: int64(w.Weight)}
		}),
	}
}

func decodeFairShareRules(r *ebbv1.FairShareRules) config.FairShareRules {
	return config.FairShareRules{
		Window: r.GetWindow().AsDuration(),
		ModelWeights: Each(r.GetModelWeights(), func(w *ebbv1.ModelWeight) config.ModelWeight {
			return config.ModelWeight{Model: work.Pool(w.GetModel()), Weight: config.Weight(w.GetWeightMillis())}
		}),
	}
}

// durationOr reads a setting that older configs lack.
func durationOr(stored *durationpb.Duration, absent time.Duration) time.Duration {
	if stored == nil {
		return absent
	}
	return stored.AsDuration()
}

func encodeAPIRules(a config.APIRules) *ebbv1.ApiRules {
	return &ebbv1.ApiRules{
		RequestsPerSecond: uint32(a.RequestsPerSecond), AdminRequestsPerSecond: uint32(a.AdminRequestsPerSecond),
		Burst: uint32(a.Burst),
	}
}

func decodeAPIRules(a *ebbv1.ApiRules) config.APIRules {
	return config.APIRules{
		RequestsPerSecond:      config.RequestRate(a.GetRequestsPerSecond()),
		AdminRequestsPerSecond: config.RequestRate(a.GetAdminRequestsPerSecond()),
		Burst:                  max(1, int(a.GetBurst())), // a config without these rules must still print as a valid one
	}
}

func encodeCalendar(c config.Calendar) *ebbv1.Calendar {
	return &ebbv1.Calendar{
		TimeZone: c.TimeZone, Holidays: c.Holidays, Weekend: Each(c.Weekend, cast[uint32, time.Weekday]),
	}
}

func decodeCalendar(c *ebbv1.Calendar) config.Calendar {
	return config.Calendar{
		TimeZone: c.GetTimeZone(), Holidays: c.GetHolidays(), Weekend: Each(c.GetWeekend(), cast[time.Weekday, uint32]),
	}
}

// EncodeBudget returns the protobuf form of a budget.
func EncodeBudget(b config.Budget) *ebbv1.Budget {
	return &ebbv1.Budget{
		Id:                  uint32(b.ID),
		Parent:              uint32(b.Parent),
		Path:                b.Path,
		ShareMillis:         int64(b.Share),
		HpLimitGpuMillis:    omit[int64](b.HPLimit, config.Unlimited),
		GpuLimitGpuMillis:   omit[int64](b.GPULimit, config.Unlimited),
		PoolShares:          Each(b.PoolShares, encodePoolShare),
		Members:             b.Members,
		Managers:            b.Managers,
		Classes:             Each(b.Classes, cast[ebbv1.Class, work.Class]),
		MaxTime:             EncodeDuration(b.MaxTime),
		MaxQueued:           uint32(b.MaxQueued),
		SpendingLimitMicros: omit[int64](b.SpendingLimit, config.NoSpendingLimit),

		UserHpLimitGpuMillis:  omit[int64](b.PerUser.HP, config.Unlimited),
		UserGpuLimitGpuMillis: omit[int64](b.PerUser.GPUs, config.Unlimited),
		UserMaxQueued:         uint32(b.PerUser.MaxQueued),
	}
}

// DecodeBudget returns the plain form of a budget.
func DecodeBudget(b *ebbv1.Budget) config.Budget {
	return config.Budget{
		ID:            work.BudgetID(b.GetId()),
		Parent:        work.BudgetID(b.GetParent()),
		Path:          b.GetPath(),
		Share:         config.Share(b.GetShareMillis()),
		HPLimit:       restore(b.HpLimitGpuMillis, config.Unlimited),
		GPULimit:      restore(b.GpuLimitGpuMillis, config.Unlimited),
		PoolShares:    Each(b.GetPoolShares(), decodePoolShare),
		Members:       b.GetMembers(),
		Managers:      b.GetManagers(),
		Classes:       Each(b.GetClasses(), cast[work.Class, ebbv1.Class]),
		MaxTime:       b.GetMaxTime().AsDuration(),
		MaxQueued:     int(b.GetMaxQueued()),
		SpendingLimit: restore(b.SpendingLimitMicros, config.NoSpendingLimit),
		PerUser: config.UserLimits{
			HP:        restore(b.UserHpLimitGpuMillis, config.Unlimited),
			GPUs:      restore(b.UserGpuLimitGpuMillis, config.Unlimited),
			MaxQueued: int(b.GetUserMaxQueued()),
		},
	}
}

func encodePoolShare(s config.PoolShare) *ebbv1.PoolShare {
	return &ebbv1.PoolShare{Pool: string(s.Pool), ShareMillis: int64(s.Share)}
}

func decodePoolShare(s *ebbv1.PoolShare) config.PoolShare {
	return config.PoolShare{Pool: work.Pool(s.GetPool()), Share: config.Share(s.GetShareMillis())}
}

func encodeDebugRules(d config.DebugRules) *ebbv1.DebugRules {
	return &ebbv1.DebugRules{
		MaxGpuMillis:         int64(d.MaxGPUs),
		MaxRuntime:           EncodeDuration(d.MaxRuntime),
		Allowance:            EncodeDuration(d.Allowance),
		LaneGpuMillis:        int64(d.Lane),
		LaneMinPoolGpuMillis: int64(d.LaneMinPool),
		MinAllowance:         durationpb.New(d.MinAllowance),
		AtOnceGpuMillis:      new(int64(d.AtOnce)),
	}
}

func decodeDebugRules(d *ebbv1.DebugRules) config.DebugRules {
	d = cmp.Or(d, &ebbv1.DebugRules{})
	return config.DebugRules{
		AtOnce:       restore(d.AtOnceGpuMillis, config.DefaultDebugAtOnce),
		MinAllowance: durationOr(d.GetMinAllowance(), config.DefaultMinDebugAllowance),
		MaxGPUs:      unit.GPUs(d.GetMaxGpuMillis()),
		MaxRuntime:   d.GetMaxRuntime().AsDuration(),
		Allowance:    d.GetAllowance().AsDuration(),
		Lane:         unit.GPUs(d.GetLaneGpuMillis()),
		LaneMinPool:  unit.GPUs(d.GetLaneMinPoolGpuMillis()),
	}
}

func encodeJobRules(j config.JobRules) *ebbv1.JobRules {
	return &ebbv1.JobRules{
		Notice:          EncodeDuration(j.Notice),
		MaxNotice:       EncodeDuration(j.MaxNotice),
		MaxProtection:   EncodeDuration(j.MaxProtection),
		LaunchTimeout:   EncodeDuration(j.LaunchTimeout),
		LaunchBackoff:   EncodeDuration(j.LaunchBackoff),
		LaunchTries:     uint32(j.LaunchTries),
		RequeueWindow:   durationpb.New(j.RequeueWindow),
		CheckpointEvery: EncodeDuration(j.CheckpointEvery),
		RestartCost:     EncodeDuration(j.RestartCost),
		Ageing:          EncodeDuration(j.Ageing),
		MaxLostShare:    j.MaxLostShare,
		ImagePrefixes:   Each(j.ImagePrefixes, func(p work.ImagePrefix) string { return string(p) }),

		MaxSpotNotice:        durationpb.New(j.MaxSpotNotice),
		MaxUnallocatedNotice: durationpb.New(j.MaxUnallocatedNotice),
		MaxIdle:              durationpb.New(j.MaxIdle),
		HpWaitsForMinRuntime: !j.HPBreaksMinRuntime,
	}
}

func decodeJobRules(j *ebbv1.JobRules) config.JobRules {
	return config.JobRules{
		Notice:          j.GetNotice().AsDuration(),
		MaxNotice:       j.GetMaxNotice().AsDuration(),
		MaxProtection:   j.GetMaxProtection().AsDuration(),
		LaunchTimeout:   j.GetLaunchTimeout().AsDuration(),
		LaunchBackoff:   j.GetLaunchBackoff().AsDuration(),
		LaunchTries:     int(j.GetLaunchTries()),
		RequeueWindow:   durationOr(j.GetRequeueWindow(), config.DefaultRequeueWindow),
		CheckpointEvery: j.GetCheckpointEvery().AsDuration(),
		RestartCost:     j.GetRestartCost().AsDuration(),
		Ageing:          j.GetAgeing().AsDuration(),
		MaxLostShare:    j.GetMaxLostShare(),
		ImagePrefixes:   Each(j.GetImagePrefixes(), func(p string) work.ImagePrefix { return work.ImagePrefix(p) }),

		MaxSpotNotice:        durationOr(j.GetMaxSpotNotice(), config.DefaultMaxSpotNotice),
		MaxUnallocatedNotice: durationOr(j.GetMaxUnallocatedNotice(), config.DefaultMaxUnallocatedNotice),
		MaxIdle:              durationOr(j.GetMaxIdle(), config.DefaultMaxIdle),
		HPBreaksMinRuntime:   !j.GetHpWaitsForMinRuntime(),
	}
}

func encodeNodeRules(n config.NodeRules) *ebbv1.NodeRules {
	return &ebbv1.NodeRules{
		Lease: EncodeDuration(n.Lease), MaintenanceLease: EncodeDuration(n.MaintenanceLease),
		QuickFailure: durationpb.New(n.QuickFailure),
	}
}

func decodeNodeRules(n *ebbv1.NodeRules) config.NodeRules {
	return config.NodeRules{
		Lease:            n.GetLease().AsDuration(),
		MaintenanceLease: cmp.Or(n.GetMaintenanceLease().AsDuration(), config.DefaultMaintenanceLease),
		QuickFailure:     durationOr(n.GetQuickFailure(), config.DefaultQuickFailure),
	}
}

func encodeSpotRules(s config.SpotRules) *ebbv1.SpotRules {
	return &ebbv1.SpotRules{
		Guarantees:   Each(s.Guarantees, durationpb.New),
		Confidence:   s.Confidence,
		RefreshEvery: EncodeDuration(s.RefreshEvery),
		StaticShare:  s.StaticShare,
		GfsVariance:  string(s.GFSVariance),
		Patience:     durationpb.New(s.Patience),
	}
}

func decodeSpotRules(s *ebbv1.SpotRules) config.SpotRules {
	return config.SpotRules{
		Guarantees:   Each(s.GetGuarantees(), (*durationpb.Duration).AsDuration),
		Confidence:   s.GetConfidence(),
		RefreshEvery: s.GetRefreshEvery().AsDuration(),
		StaticShare:  s.GetStaticShare(),
		GFSVariance:  config.Variance(s.GetGfsVariance()),
		Patience:     durationOr(s.GetPatience(), config.DefaultPatience),
	}
}

// EncodePrices returns the protobuf form of a price list.
func EncodePrices(p rating.PriceList) *ebbv1.PriceList {
	return &ebbv1.PriceList{
		Currency:            p.Currency,
		Sample:              p.Sample,
		Rates:               Each(p.Rates, encodeRate),
		ChargeSelfEvictions: p.ChargeSelfEvictions,
	}
}

// DecodePrices returns the plain form of a price list.
func DecodePrices(p *ebbv1.PriceList) rating.PriceList {
	return rating.PriceList{
		Currency:            p.GetCurrency(),
		Sample:              p.GetSample(),
		Rates:               Each(p.GetRates(), decodeRate),
		ChargeSelfEvictions: p.GetChargeSelfEvictions(),
	}
}

func encodeRate(r rating.Rate) *ebbv1.Rate {
	return &ebbv1.Rate{
		Class:            ebbv1.Class(r.Class),
		Pool:             string(r.Pool),
		Guarantee:        EncodeDuration(r.Guarantee),
		EffectiveTime:    EncodeTime(r.From),
		PerGpuHourMicros: int64(r.PerGPUHour),
	}
}

func decodeRate(r *ebbv1.Rate) rating.Rate {
	return rating.Rate{
		Class:      work.Class(r.GetClass()),
		Pool:       work.Pool(r.GetPool()),
		Guarantee:  r.GetGuarantee().AsDuration(),
		From:       DecodeTime(r.GetEffectiveTime()),
		PerGPUHour: money.Micros(r.GetPerGpuHourMicros()),
	}
}
