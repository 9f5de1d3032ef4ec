// Package config has the values of cluster.yaml, their defaults, and the rules for changing them.
// Package clusterfile reads and writes the file.
package config

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// MaxDocumentSize is the most bytes that a cluster.yaml may have.
const MaxDocumentSize = 1 << 20

// A Config is one revision of cluster.yaml with every default filled in. It is never changed
// once it has been committed, so services may share its slices.
type Config struct {
	Budgets   Budgets
	Users     Users
	FairShare FairShareRules
	Debug     DebugRules
	Policy    Policy
	Without   Parts
	Jobs      JobRules
	Nodes     NodeRules
	Spot      SpotRules
	Prices    rating.PriceList
	Invoices  InvoiceRules
	Calendar  Calendar
	API       APIRules
	Slurm     SlurmNames

	NodeTemplates []NodeTemplate // by name
	SignOn        SignOnRules
	Notifications NotificationRules
}

// InvoiceRules say what stands on an invoice besides its charges.
type InvoiceRules struct{ Issuer string }

// FairShareRules say how budgets' use is weighed against their shares.
type FairShareRules struct {
	Window time.Duration // how long GPU time counts against a budget
	// ModelWeights name the pools that are counted together. Any other pool is counted by itself.
	ModelWeights ModelWeights
}

// DebugRules say which budgeted jobs go first, and how much of that an organization gets.
type DebugRules struct {
	MaxGPUs    unit.GPUs
	MaxRuntime time.Duration // of the minimum runtime
	AtOnce     unit.GPUs     // the most that one organization's debug jobs may hold
	// An organization's allowance is the time of one GPU in any 24 hours. It follows its share, between these two.
	MinAllowance, Allowance time.Duration
	// Lane is how many GPUs other budgeted jobs leave alone, in each pool of LaneMinPool or more.
	Lane, LaneMinPool unit.GPUs
}

// Covers reports whether a job of that shape is a debug job.
func (r DebugRules) Covers(s work.Shape) bool {
	return s.Class == work.Budgeted && !s.Elastic() && s.GPUs() <= r.MaxGPUs && s.Protection <= r.MaxRuntime
}

// debugPart is the part of an organization's share that its debug jobs may use.
const debugPart = 0.25

// AllowanceFor returns the daily allowance of an organization whose share comes to so many GPUs.
func (r DebugRules) AllowanceFor(share unit.GPUs) unit.GPUTime {
	return min(unit.GPU.For(r.Allowance), max(unit.GPU.For(r.MinAllowance), share.Scale(debugPart).For(unit.Day)))
}

// AtOnceFor returns the GPUs that the debug jobs of such an organization may hold: its share, but room for two jobs.
func (r DebugRules) AtOnceFor(share unit.GPUs) unit.GPUs {
	return max(r.MaxGPUs, min(r.AtOnce, max(2*r.MaxGPUs, share)))
}

// JobRules are the defaults and caps of a job's contract.
type JobRules struct {
	Notice time.Duration
	// MaxNotice caps the notice of any job, and the other two that of their classes.
	MaxNotice, MaxSpotNotice, MaxUnallocatedNotice time.Duration
	// MaxIdle is how long a budgeted attempt may leave its GPUs idle and stay protected. Zero turns that off.
	MaxIdle time.Duration
	// HPBreaksMinRuntime is whether an hp job may do that as a last resort. If not, it waits.
	HPBreaksMinRuntime bool
	MaxProtection      time.Duration // caps a minimum runtime
	LaunchTimeout      time.Duration
	LaunchBackoff      time.Duration // doubles with each failure
	LaunchTries        int
	RequeueWindow      time.Duration // how long a failed job can be requeued
	// What an eviction is taken to cost a job.
	CheckpointEvery time.Duration
	RestartCost     time.Duration
	// Ageing is the wait after which smaller and later jobs no longer pass a job freely.
	Ageing time.Duration
	// MaxLostShare is the part of a busy pool that restarts may cost before time slices lengthen.
	MaxLostShare float64
	// ImagePrefixes are where images may come from; with none, from anywhere.
	ImagePrefixes []work.ImagePrefix
}

// NoticeCap returns the longest notice that a job of a class gets.
func (r JobRules) NoticeCap(class work.Class) time.Duration {
	switch class {
	case work.Spot:
		return min(r.MaxNotice, r.MaxSpotNotice)
	case work.Unallocated:
		return min(r.MaxNotice, r.MaxUnallocatedNotice)
	default:
		return r.MaxNotice
	}
}

// These defaults also hold for a stored config that is older than their settings.
const (
	DefaultRequeueWindow        = 7 * unit.Day
	DefaultMaintenanceLease     = unit.Day
	DefaultQuickFailure         = 10 * time.Second
	DefaultMaxSpotNotice        = 2 * time.Minute
	DefaultMaxUnallocatedNotice = 30 * time.Second
	DefaultMaxIdle              = time.Hour
	DefaultPatience             = 10 * time.Minute
	DefaultDebugAtOnce          = 16 * unit.GPU
	DefaultMinDebugAllowance    = time.Hour
)

// NodeRules say how long a node may be silent, and when it is blamed for failures.
type NodeRules struct {
	// Lease is how long workers run on without word from placement.
	Lease time.Duration
	// MaintenanceLease replaces it when the control plane stops cleanly, if it is longer.
	MaintenanceLease time.Duration
	// QuickFailure is the time within which a job's failure counts against its node. Zero turns that off.
	QuickFailure time.Duration
}

// SpotRules say what is promised to spot jobs.
type SpotRules struct {
	Guarantees   []time.Duration // rising
	Confidence   float64         // the share of guarantees to keep
	RefreshEvery time.Duration   // of demand samples, forecasts and quotas
	StaticShare  float64         // of a pool, under the static and reactive policies
	GFSVariance  Variance
	Patience     time.Duration // the longest that an owner waits for GPUs to come free before it evicts
}

// Default returns the config of a cluster that has been given none.
func Default() Config {
	return Config{
		Budgets:   Budgets{OpenBudget(DefaultBudget)},
		FairShare: FairShareRules{Window: 7 * unit.Day},
		Debug: DebugRules{
			MaxGPUs: 2 * unit.GPU, MaxRuntime: 15 * time.Minute, Allowance: 48 * time.Hour, Lane: 2 * unit.GPU,
			LaneMinPool: 128 * unit.GPU, AtOnce: DefaultDebugAtOnce, MinAllowance: DefaultMinDebugAllowance,
		},
		Policy: Ebb,
		Jobs: JobRules{
			Notice:          2 * time.Minute,
			MaxNotice:       10 * time.Minute,
			MaxProtection:   8 * time.Hour,
			LaunchTimeout:   2 * time.Minute,
			LaunchBackoff:   5 * time.Second,
			LaunchTries:     3,
			RequeueWindow:   DefaultRequeueWindow,
			CheckpointEvery: time.Hour,
			RestartCost:     40 * time.Second,
			Ageing:          unit.Day,
			MaxLostShare:    0.1,

			MaxSpotNotice:        DefaultMaxSpotNotice,
			MaxUnallocatedNotice: DefaultMaxUnallocatedNotice,
			MaxIdle:              DefaultMaxIdle,
			HPBreaksMinRuntime:   true,
		},
		Nodes: NodeRules{
			Lease: 5 * time.Minute, MaintenanceLease: DefaultMaintenanceLease, QuickFailure: DefaultQuickFailure,
		},
		Spot: SpotRules{
			Guarantees:   []time.Duration{time.Hour, 2 * time.Hour, 4 * time.Hour},
			Confidence:   0.9,
			RefreshEvery: 5 * time.Minute,
			StaticShare:  0.25,
			GFSVariance:  Pooled,
			Patience:     DefaultPatience,
		},
		API:      APIRules{RequestsPerSecond: 500, AdminRequestsPerSecond: AnyRate, Burst: 20_000},
		Invoices: InvoiceRules{Issuer: "Ebb"},
		Calendar: Calendar{TimeZone: "UTC", Weekend: []time.Weekday{time.Sunday, time.Saturday}},
		Prices: rating.PriceList{Currency: "USD", Sample: true, Rates: []rating.Rate{
			{Class: work.Spot, PerGPUHour: 60 * money.Unit / 100},
			{Class: work.Spot, Guarantee: 2 * time.Hour, PerGPUHour: 70 * money.Unit / 100},
			{Class: work.Spot, Guarantee: 4 * time.Hour, PerGPUHour: 80 * money.Unit / 100},
		}},
	}
}

// Offer lists the guarantees for a message.
func (s SpotRules) Offer() string { return joinEach(s.Guarantees, unit.FormatDuration) }
