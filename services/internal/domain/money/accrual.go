package money

import (
	"math"
	"math/big"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// An Accrual is a total of fixed amounts and of amounts that grow with time. Nothing is rounded
// until it is read, so adding a part with negative GPUs takes it out again exactly.
// The zero Accrual is empty. One that is in use must not be copied.
type Accrual struct {
	// At t nanoseconds of Unix time it is (base + slope×t) / gpuHour.
	base, slope big.Int
}

var gpuHour = big.NewInt(int64(unit.GPU) * int64(time.Hour))

// Add adds a fixed amount.
func (a *Accrual) Add(amount Micros) {
	a.base.Add(&a.base, new(big.Int).Mul(big.NewInt(int64(amount)), gpuHour))
}

// AddFor adds what holding GPUs for some time costs, at a price per GPU-hour.
func (a *Accrual) AddFor(price Micros, gpus unit.GPUs, held time.Duration) {
	cost := rate(price, gpus)
	a.base.Add(&a.base, cost.Mul(cost, big.NewInt(int64(held))))
}

// AddSince adds what holding GPUs costs from a time on.
func (a *Accrual) AddSince(price Micros, gpus unit.GPUs, since time.Time) {
	a.slope.Add(&a.slope, rate(price, gpus))
	a.AddFor(price, gpus, -time.Duration(since.UnixNano()))
}

func rate(price Micros, gpus unit.GPUs) *big.Int {
	r := big.NewInt(int64(price))
	return r.Mul(r, big.NewInt(int64(gpus)))
}

// At returns the total at a time, rounded down. One beyond the type's range becomes its maximum.
func (a *Accrual) At(t time.Time) Micros {
	total := big.NewInt(t.UnixNano())
	total.Mul(total, &a.slope).Add(total, &a.base).Quo(total, gpuHour)
	return Micros(clamp(total))
}

// Reaches returns when the total is, or was, an amount. It is the zero time if it does not grow.
func (a *Accrual) Reaches(amount Micros) time.Time {
	if a.slope.Sign() == 0 {
		return time.Time{}
	}
	t := big.NewInt(int64(amount))
	t.Mul(t, gpuHour).Sub(t, &a.base).Quo(t, &a.slope)
	return time.Unix(0, clamp(t)).UTC()
}

func clamp(n *big.Int) int64 {
	if n.IsInt64() {
		return n.Int64()
	}
	return int64(n.Sign()) * math.MaxInt64
}
