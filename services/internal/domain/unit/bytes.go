package unit

import (
	"errors"
	"strconv"
	"strings"
)

// Bytes is an amount of memory.
type Bytes int64

// Sizes are binary, as in Slurm: 1G is 1024M.
const (
	KiB Bytes = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
	// MaxBytes keeps sums over a node's workers far from overflow.
	MaxBytes = 1024 * TiB
)

var (
	sizes = []struct {
		suffix string
		size   Bytes
	}{{"T", TiB}, {"G", GiB}, {"M", MiB}, {"K", KiB}}

	errBytes = errors.New("expected a size such as 512M or 64G")
)

// ParseBytes reads a size such as 64G, 1.5TiB or 512mb. Only 0 may go without a unit.
func ParseBytes(text string) (Bytes, error) {
	if text == "0" {
		return 0, nil
	}
	bare := strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(text), "B"), "I")
	for _, s := range sizes {
		if number, ok := strings.CutSuffix(bare, s.suffix); ok {
			n, err := ParseDecimal(strings.TrimSpace(number), 3)
			if err != nil || n > 1000*int64(MaxBytes/s.size) {
				return 0, errBytes
			}
			return Bytes(n) * s.size / 1000, nil
		}
	}
	return 0, errBytes
}

// String rounds to a tenth of the largest unit that fits.
func (b Bytes) String() string {
	for _, s := range sizes {
		if b >= s.size {
			return FormatDecimal(int64((b*10+s.size/2)/s.size), 1) + s.suffix
		}
	}
	return strconv.FormatInt(int64(b), 10)
}
