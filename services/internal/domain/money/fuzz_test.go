package money_test

import (
	"math"
	"math/big"
	"testing"

	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/fuzztest"
)

func FuzzAmount(f *testing.F) {
	fuzztest.Seed(f, "0", "0.60", "5000", "0.000001", "2.005", ".5", "9223372036854.775807")
	f.Fuzz(func(t *testing.T, text string) {
		amount, err := money.Parse(text)
		if fuzztest.Refused(t, err) {
			return
		}
		if want, ok := new(big.Rat).SetString(text); !ok || amount < 0 ||
			want.Cmp(big.NewRat(int64(amount), int64(money.Unit))) != 0 {
			t.Fatalf("%q reads as %s", text, amount)
		}
		if again, err := money.Parse(amount.String()); again != amount || err != nil {
			t.Errorf("%s reads back as %s, %v", amount, again, err)
		}
		amount = min(amount, math.MaxInt64-money.Unit) // Rounded leaves room to round up
		for currency, step := range map[string]money.Micros{"JPY": money.Unit, "USD": 10_000, "KWD": 1000} {
			rounded, err := money.Parse(amount.Rounded(currency))
			if err != nil || rounded%step != 0 || max(rounded-amount, amount-rounded) > step/2 {
				t.Errorf("%s %s is rounded to %s, %v", amount, currency, amount.Rounded(currency), err)
			}
		}
	})
}
