// Package money does exact arithmetic on amounts of one currency.
package money

import (
	"math"
	"math/bits"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// Micros is an amount in millionths of the currency. The largest amount is about nine trillion units.
type Micros int64

// Unit is one dollar, euro or the like.
const Unit Micros = 1_000_000

// Parse reads an amount such as 0.60, exactly.
func Parse(text string) (Micros, error) {
	n, err := unit.ParseDecimal(text, 6)
	return Micros(n), err
}

// String writes the amount exactly, with at least two decimals.
func (m Micros) String() string { return m.Format(2) }

// Format writes the amount exactly, with at least that many decimals.
func (m Micros) Format(digits int) string {
	if m < 0 && m != math.MinInt64 {
		return "-" + (-m).Format(digits)
	}
	whole, fraction, _ := strings.Cut(unit.FormatDecimal(int64(m), 6), ".")
	return strings.TrimSuffix(whole+"."+fraction+strings.Repeat("0", max(0, digits-len(fraction))), ".")
}

// Plus adds two amounts that are not negative. A sum beyond the type's range becomes its maximum.
func (m Micros) Plus(more Micros) Micros { return m + min(more, math.MaxInt64-m) }

// For takes m as a price per GPU-hour, and returns what holding GPUs for some whole seconds
// costs. Half a millionth rounds up; an amount beyond the type's range becomes its maximum.
func (m Micros) For(gpus unit.GPUs, held time.Duration) Micros {
	const gpuHour = uint64(unit.GPU) * 3600
	hi, lo := bits.Mul64(uint64(m), uint64(gpus)*uint64(held/time.Second))
	lo, carry := bits.Add64(lo, gpuHour/2, 0)
	hi += carry
	if hi >= gpuHour/2 {
		return math.MaxInt64
	}
	amount, _ := bits.Div64(hi, lo, gpuHour)
	return Micros(amount)
}
