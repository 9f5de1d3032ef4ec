package money_test

import (
	"math"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

func TestAnAccrualGrowsAndGivesItsPartsBackExactly(t *testing.T) {
	start := time.Date(2026, 1, 5, 0, 0, 0, 7, time.UTC)
	var a money.Accrual
	a.Add(money.Unit)
	a.AddFor(600_000, 8*unit.GPU, 30*time.Minute)
	a.AddSince(333_333, 300, start.Add(-time.Second))
	a.AddSince(2*money.Unit, unit.GPU, start)
	a.AddSince(333_333, -300, start.Add(-time.Second))
	if got := a.At(start.Add(time.Hour)); got.String() != "5.40" {
		t.Errorf("after an hour it is %s, expected 5.40", got)
	}
	if got := a.Reaches(7_400_000).Sub(start); got != 2*time.Hour {
		t.Errorf("it reaches 7.40 after %s, expected 2h", got)
	}
	a.AddSince(2*money.Unit, -unit.GPU, start)
	if !a.Reaches(7_400_000).IsZero() {
		t.Errorf("it still grows")
	}
	a.AddFor(1_000_000*money.Unit, 100_000*unit.GPU, 30*unit.Day)
	if a.At(start) != math.MaxInt64 {
		t.Errorf("a total beyond the range is %s", a.At(start))
	}
}
