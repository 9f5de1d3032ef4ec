package rating

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A PriceList puts money prices on classes of work. What it leaves out is free.
type PriceList struct {
	Currency string
	Sample   bool // built in, and agreed by nobody
	Rates    []Rate
	// ChargeSelfEvictions keeps an organization from making its spot work free by evicting it.
	ChargeSelfEvictions bool
}

func (l PriceList) equal(other PriceList) bool {
	return l.Currency == other.Currency && l.Sample == other.Sample &&
		l.ChargeSelfEvictions == other.ChargeSelfEvictions &&
		slices.EqualFunc(l.Rates, other.Rates, func(a, b Rate) bool {
			return a.SameScope(b) && a.PerGPUHour == b.PerGPUHour
		})
}

// Format writes an amount for a message, with the list's currency.
func (l PriceList) Format(amount money.Micros) string {
	text := amount.Rounded(l.Currency) + " " + l.Currency
	if l.Sample {
		text += " at sample prices"
	}
	return text
}

// NextChange returns when a rate next takes effect after a time, or the zero time.
func (l PriceList) NextChange(after time.Time) (next time.Time) {
	for _, r := range l.Rates {
		if r.From.After(after) {
			next = unit.Earlier(next, r.From)
		}
	}
	return next
}

// A Rate prices one class, perhaps only in one pool or for one guarantee.
type Rate struct {
	Class      work.Class
	Pool       work.Pool     // empty for any
	Guarantee  time.Duration // 0 for any
	From       time.Time     // zero for always
	PerGPUHour money.Micros
}

// SameScope reports whether two rates price the same work from the same time.
func (r Rate) SameScope(other Rate) bool {
	return r.Class == other.Class && r.Pool == other.Pool && r.Guarantee == other.Guarantee && r.From.Equal(other.From)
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
	if !r.From.IsZero() {
		scope += " from " + r.From.UTC().Format(time.RFC3339)
	}
	return scope
}

// Price returns the price of a GPU-hour for an attempt that starts at a time. Of the rates that
// are in effect by then, one for the pool beats one for any pool; between those, one for the
// guarantee beats one for any guarantee; and between those, the latest wins.
func (l PriceList) Price(at time.Time, class work.Class, pool work.Pool, guarantee time.Duration) money.Micros {
	var best *Rate
	for i := range l.Rates {
		r := &l.Rates[i]
		fits := r.Class == class && (r.Pool == "" || r.Pool == pool) && (r.Guarantee == 0 || r.Guarantee == guarantee)
		if fits && !r.From.After(at) && (best == nil || r.beats(best)) {
			best = r
		}
	}
	if best == nil {
		return 0
	}
	return best.PerGPUHour
}

func (r *Rate) beats(other *Rate) bool {
	switch {
	case r.Pool != other.Pool:
		return r.Pool != ""
	case r.Guarantee != other.Guarantee:
		return r.Guarantee != 0
	}
	return r.From.After(other.From)
}
