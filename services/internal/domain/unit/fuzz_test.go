package unit_test

import (
	"math/big"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/fuzztest"
)

// exactly returns a decimal number times a factor, in arithmetic that cannot overflow.
func exactly(t *testing.T, number string, factor int64) *big.Rat {
	t.Helper()
	x, ok := new(big.Rat).SetString(number)
	if !ok {
		t.Fatalf("%q is accepted, but is not a number", number)
	}
	return x.Mul(x, big.NewRat(factor, 1))
}

func FuzzDuration(f *testing.F) {
	fuzztest.Seed(f, "0s", "90s", "1h30m", "7d", "1.5d12h", "1m1.5s", "1500us", "3650d", "3649d23h59m59.999999999s")
	f.Fuzz(func(t *testing.T, text string) {
		d, err := unit.ParseDuration(text)
		if fuzztest.Refused(t, err) {
			return
		}
		if d < 0 || d > unit.MaxDuration {
			t.Fatalf("%q reads as %v, which is out of range", text, d)
		}
		want, rest := new(big.Rat), text
		if days, after, found := strings.Cut(text, "d"); found {
			want, rest = exactly(t, days, int64(unit.Day)), after
		}
		clock, _ := time.ParseDuration(rest) // 0 if there are only days
		if want.Add(want, big.NewRat(int64(clock), 1)).Cmp(big.NewRat(int64(d), 1)) != 0 {
			t.Errorf("%q reads as %d ns, want %s", text, d, want.RatString())
		}
		if again, err := unit.ParseDuration(unit.FormatDuration(d)); again != d || err != nil {
			t.Errorf("%q is written as %s, which reads as %v, %v", text, unit.FormatDuration(d), again, err)
		}
	})
}

func FuzzBytes(f *testing.F) {
	fuzztest.Seed(f, "0", "64G", "1.5TiB", "512mb", "2 Gi", "1.001K", "1024T", "1024.5T", "1099511627776K")
	f.Fuzz(func(t *testing.T, text string) {
		size, err := unit.ParseBytes(text)
		if fuzztest.Refused(t, err) || text == "0" {
			return
		}
		if size < 0 || size > unit.MaxBytes {
			t.Fatalf("%q reads as %d, which is out of range", text, size)
		}
		upper := strings.ToUpper(text)
		at := strings.IndexAny(upper, "KMGT")
		exact := exactly(t, strings.TrimSpace(upper[:at]), 1024<<(10*strings.IndexByte("KMGT", upper[at])))
		if want := new(big.Int).Quo(exact.Num(), exact.Denom()); want.Cmp(big.NewInt(int64(size))) != 0 {
			t.Errorf("%q reads as %d, want %d", text, size, want)
		}
		if size < unit.KiB {
			return // it is written without a unit
		}
		// String rounds to a tenth of a unit, so it is off by at most a twentieth.
		if again, err := unit.ParseBytes(size.String()); err != nil || max(again-size, size-again) > size/20+1 {
			t.Errorf("%d is written as %s, which reads as %d, %v", size, size, again, err)
		}
	})
}

func FuzzDecimal(f *testing.F) {
	fuzztest.Seed(f, "0", "64", "0.5", ".125", "7.", "1.2500", "9223372036854775.807")
	f.Fuzz(func(t *testing.T, text string) {
		for places, scale := range map[int]int64{0: 1, 3: 1000, 6: 1_000_000} {
			n, err := unit.ParseDecimal(text, places)
			if fuzztest.Refused(t, err) {
				continue
			}
			if n < 0 || exactly(t, text, scale).Cmp(big.NewRat(n, 1)) != 0 {
				t.Errorf("%q reads as %d with %d places", text, n, places)
			}
			if again, err := unit.ParseDecimal(unit.FormatDecimal(n, places), places); again != n || err != nil {
				t.Errorf("%d is written as %s, which reads as %d, %v", n, unit.FormatDecimal(n, places), again, err)
			}
		}
	})
}

// A GPU amount arrives as a float, from a flag, a table or the API.
func FuzzGPUs(f *testing.F) {
	fuzztest.Seed(f, "0", "8", "0.6", "0.0005", "1.125", "999999999.999", "1e9", "5e-324")
	f.Fuzz(func(t *testing.T, text string) {
		count, _ := strconv.ParseFloat(text, 64) // infinite if it is too large
		gpus, ok := unit.GPUsOf(count)
		if !ok {
			return
		}
		if off := gpus.Float() - count; gpus < 0 || gpus > 1e9*unit.GPU || !(max(off, -off) < 0.000501) {
			t.Fatalf("%v becomes %s GPUs", count, gpus)
		}
		if (gpus == 0) != (count == 0) {
			t.Errorf("%v is rounded to no GPUs", count)
		}
		if again, ok := unit.GPUsOf(gpus.Float()); again != gpus || !ok {
			t.Errorf("%s GPUs become %s after a conversion to a float", gpus, again)
		}
		if again, err := unit.ParseDecimal(gpus.String(), 3); unit.GPUs(again) != gpus || err != nil {
			t.Errorf("%s GPUs read back as %d thousandths, %v", gpus, again, err)
		}
	})
}
