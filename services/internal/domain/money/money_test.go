package money_test

import (
	"math"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

func TestFor(t *testing.T) {
	for _, c := range []struct {
		price money.Micros
		gpus  unit.GPUs
		held  time.Duration
		want  string
	}{
		{600_000, 4 * unit.GPU, 3 * time.Hour, "7.20"},
		{600_000, unit.GPU, time.Second, "0.000167"},
		{1, unit.GPU, 30 * time.Minute, "0.000001"},
		{1, unit.GPU, 29 * time.Minute, "0.00"},
		// The product passes 2^64 on the way, and the result is still exact.
		{5000 * money.Unit, 100_000 * unit.GPU, 365 * unit.Day, "4380000000000.00"},
		{math.MaxInt64, 100_000 * unit.GPU, unit.Day, money.Micros(math.MaxInt64).String()},
	} {
		if got := c.price.For(c.gpus, c.held).String(); got != c.want {
			t.Errorf("%v GPUs for %v at %v cost %s, want %s", c.gpus, c.held, c.price, got, c.want)
		}
	}
}

func TestRoundingToACurrency(t *testing.T) {
	for _, c := range []struct {
		amount         money.Micros
		currency, want string
	}{
		{1_004_999, "EUR", "1.00"},
		{1_005_000, "EUR", "1.01"},
		{-1_005_000, "EUR", "-1.01"},
		{-4_999, "USD", "0.00"},
		{1_500_000, "JPY", "2"},
		{1_000_500, "KWD", "1.001"},
	} {
		digits := money.Digits(c.currency)
		if got := c.amount.Round(digits).Format(digits); got != c.want {
			t.Errorf("%s %s rounds to %s, want %s", c.amount, c.currency, got, c.want)
		}
	}
}
