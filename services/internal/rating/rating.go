// Package rating is the guarantee rule: what an attempt costs.
package rating

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/money"
	"github.com/ebb-scheduler/ebb/services/internal/unit"
	"github.com/ebb-scheduler/ebb/services/internal/work"
)

// A PriceList puts money prices on classes of work. What it leaves out is free.
type PriceList struct {
	Currency string
	Sample   bool // built in, and agreed by nobody
	Rates    []Rate
}

// A Rate prices one class, perhaps only in one pool or for one guarantee.
type Rate struct {
	Class      work.Class
	Pool       work.Pool     // empty for any
	Guarantee  time.Duration // 0 for any
	PerGPUHour money.Micros
}

// SameScope reports whether two rates price the same work.
func (r Rate) SameScope(other Rate) bool {
	return r.Class == other.Class && r.Pool == other.Pool && r.Guarantee == other.Guarantee
}

// Scope describes the work that the rate prices.
func (r Rate) Scope() string {
	scope := r.Class.String()
	if r.Pool != "" {
		scope += " on " + r.Pool.String()
	}
	if r.Guarantee != 0 {
		scope += " with a guarantee of " + unit.FormatDuration(r.Guarantee)
	}
	return scope
}

// Price returns the price of a GPU-hour. A rate for the pool beats one for any pool; between
// those, a rate for the guarantee beats one for any guarantee.
func (l PriceList) Price(class work.Class, pool work.Pool, guarantee time.Duration) money.Micros {
	for _, wanted := range [...]Rate{
		{Class: class, Pool: pool, Guarantee: guarantee},
		{Class: class, Pool: pool},
		{Class: class, Guarantee: guarantee},
		{Class: class},
	} {
		for _, rate := range l.Rates {
			if rate.SameScope(wanted) {
				return rate.PerGPUHour
			}
		}
	}
	return 0
}

// A Waiver is why an attempt costs nothing. Waivers are numbered as in the API.
type Waiver uint8

// The waivers.
const (
	NeverRan Waiver = iota + 1
	GuaranteeBroken
)

func (w Waiver) String() string {
	return map[Waiver]string{NeverRan: "never_ran", GuaranteeBroken: "guarantee_broken"}[w]
}

// A Charge is what one attempt costs.
type Charge struct {
	Attempt    work.AttemptID
	Amount     money.Micros
	Currency   string
	PerGPUHour money.Micros
	Duration   time.Duration // whole seconds
	Sample     bool
	Waiver     Waiver
	Forgone    money.Micros
}

// charge is the guarantee rule. Every second that was begun is charged, unless the guarantee was
// broken: then the attempt is free, however close it came.
func (l PriceList) charge(run work.Run) Charge {
	charge := Charge{
		Attempt:    run.Attempt,
		Currency:   l.Currency,
		PerGPUHour: l.Price(run.Class, run.Pool, run.Guarantee),
		Duration:   (run.Used() + time.Second - 1).Truncate(time.Second),
		Sample:     l.Sample,
	}
	amount := charge.PerGPUHour.For(run.GPUs, charge.Duration)
	switch {
	case !run.Ran():
		charge.Waiver = NeverRan
	case run.Broken():
		charge.Waiver, charge.Forgone = GuaranteeBroken, amount
	default:
		charge.Amount = amount
	}
	return charge
}
