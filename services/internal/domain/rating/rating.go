// Package rating computes what an attempt costs. It applies the guarantee rule: an attempt is free if its guarantee was
// broken.
package rating

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Waiver is why an attempt costs nothing. Waivers are numbered as in the API.
type Waiver uint8

// The waivers.
const (
	NeverRan Waiver = iota + 1
	GuaranteeBroken
	SuspectNode
)

func (w Waiver) String() string {
	return map[Waiver]string{
		NeverRan: "never_ran", GuaranteeBroken: "guarantee_broken", SuspectNode: "suspect_node",
	}[w]
}

// A Tariff is the price that was in force when an attempt started.
type Tariff struct {
	Currency   string
	PerGPUHour money.Micros
	Sample     bool
}

// Billable reports whether charges at the tariff are invoiced and delivered.
func (t Tariff) Billable() bool { return t.PerGPUHour > 0 && !t.Sample }

// A Charge is what one attempt costs.
type Charge struct {
	Attempt work.AttemptID
	Tariff
	Duration time.Duration // whole seconds
	Amount   money.Micros
	Waiver   Waiver
	Forgone  money.Micros
}

// charge is the guarantee rule. Every second that was begun is charged, unless the guarantee was
// broken: then the attempt is free, however close it came.
func (l PriceList) charge(run work.Run) Charge {
	charge := Charge{
		Attempt: run.Attempt,
		Tariff: Tariff{
			Currency: l.Currency, PerGPUHour: l.Price(began(run), run.Class, run.Pool, run.Guarantee), Sample: l.Sample,
		},
		Duration: secondsBegun(run.Used()),
	}
	amount := charge.PerGPUHour.For(run.GPUs, charge.Duration)
	switch {
	case !run.Ran():
		charge.Waiver = NeverRan
	case run.Excused:
		charge.Waiver, charge.Forgone = SuspectNode, amount
	case run.Broken() && (!run.SelfEvicted || !l.ChargeSelfEvictions):
		charge.Waiver, charge.Forgone = GuaranteeBroken, amount
	default:
		charge.Amount = amount
	}
	return charge
}

// began returns when a run started, or was placed if it never did.
func began(run work.Run) time.Time {
	if run.Ran() {
		return run.StartedAt
	}
	return run.PlacedAt
}

func secondsBegun(d time.Duration) time.Duration { return (d + time.Second - 1).Truncate(time.Second) }
