package money

import (
	"math"
	"time"

	"github.com/holiman/uint256"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// An Accrual is a total of fixed amounts and of amounts that grow with time. Nothing is rounded
// until it is read, so adding a part with negative GPUs takes it out again exactly.
// The zero Accrual is empty.
type Accrual struct {
	// At t nanoseconds of Unix time it is (base + slope×t) / gpuHour. Both are signed, in two's complement.
	// Their fixed width lets every event update them without allocating.
	base, slope uint256.Int
}

const gpuHour = int64(unit.GPU) * int64(time.Hour)

// Add adds a fixed amount.
func (a *Accrual) Add(amount Micros) {
	a.base.Add(&a.base, times(wide(int64(amount)), gpuHour))
}

// AddFor adds what holding GPUs for some time costs, at a price per GPU-hour.
func (a *Accrual) AddFor(price Micros, gpus unit.GPUs, held time.Duration) {
	a.base.Add(&a.base, times(times(wide(int64(price)), int64(gpus)), int64(held)))
}

// AddSince adds what holding GPUs costs from a time on.
func (a *Accrual) AddSince(price Micros, gpus unit.GPUs, since time.Time) {
	a.slope.Add(&a.slope, times(wide(int64(price)), int64(gpus)))
	a.AddFor(price, gpus, -time.Duration(since.UnixNano()))
}

// At returns the total at a time, rounded down. One beyond the type's range becomes its maximum.
func (a *Accrual) At(t time.Time) Micros {
	total := wide(t.UnixNano())
	return Micros(clamp(total.Mul(total, &a.slope).Add(total, &a.base).SDiv(total, wide(gpuHour))))
}

// Reaches returns when the total is, or was, an amount. It is the zero time if it does not grow.
func (a *Accrual) Reaches(amount Micros) time.Time {
	if a.slope.IsZero() {
		return time.Time{}
	}
	t := times(wide(int64(amount)), gpuHour)
	return time.Unix(0, clamp(t.Sub(t, &a.base).SDiv(t, &a.slope))).UTC()
}

func wide(n int64) *uint256.Int {
	sign := uint64(n >> 63)
	return &uint256.Int{uint64(n), sign, sign, sign}
}

func times(x *uint256.Int, n int64) *uint256.Int { return x.Mul(x, wide(n)) }

func clamp(n *uint256.Int) int64 {
	if low := int64(n.Uint64()); wide(low).Eq(n) {
		return low
	}
	return int64(n.Sign()) * math.MaxInt64
}
