// Package unit defines the quantities that Ebb counts, as integer types, and parses and formats them.
package unit

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
)

// GPUs is a number of GPUs, in thousandths.
type GPUs int64

// GPU is one whole GPU.
const GPU GPUs = 1000

// CPUs is a number of CPU cores, in thousandths.
type CPUs int64

// CPU is one whole core.
const CPU CPUs = 1000

// maxCount keeps products of a count with a number of workers far from overflow.
const maxCount = 1e9

// GPUsOf converts a count from the outside, to the nearest thousandth.
func GPUsOf(count float64) (GPUs, bool) { return thousandths[GPUs](count) }

// CPUsOf converts a count from the outside, to the nearest thousandth.
func CPUsOf(count float64) (CPUs, bool) { return thousandths[CPUs](count) }

func thousandths[T ~int64](count float64) (T, bool) {
	if !(count >= 0 && count <= maxCount) {
		return 0, false
	}
	rounded := T(math.Round(count * 1000))
	return rounded, rounded > 0 || count == 0
}

// Float returns the count for display and statistics.
func (g GPUs) Float() float64 { return float64(g) / float64(GPU) }

// Devices returns how many devices it takes to hold g.
func (g GPUs) Devices() int { return int((g + GPU - 1) / GPU) }

// Whole reports whether g has no fraction.
func (g GPUs) Whole() bool { return g%GPU == 0 }

// Rounded returns the nearest whole number of GPUs.
func (g GPUs) Rounded() GPUs { return g.Scale(1/float64(GPU)) * GPU }

// Scale returns g times a factor, to the nearest thousandth.
func (g GPUs) Scale(factor float64) GPUs { return GPUs(math.Round(float64(g) * factor)) }

// Hours returns the GPU-hours of holding g for a time.
func (g GPUs) Hours(held time.Duration) float64 { return g.Float() * held.Hours() }

// For returns the GPU time of holding g for a time, to the millisecond.
func (g GPUs) For(held time.Duration) GPUTime { return GPUTime(g) * GPUTime(held.Milliseconds()) }

func (g GPUs) String() string { return FormatDecimal(int64(g), 3) }

// WithUnit formats the quantity for a sentence, as in "1 GPU" or "0.5 GPUs".
func (g GPUs) WithUnit() string {
	if g == GPU {
		return "1 GPU"
	}
	return g.String() + " GPUs"
}

// GPUTime is GPUs held for a time, in thousandths of a GPU times milliseconds.
type GPUTime int64

// Hours returns the GPU-hours, for display.
func (t GPUTime) Hours() float64 { return float64(t) / float64(GPU.For(time.Hour)) }

// Float returns the count for display.
func (c CPUs) Float() float64 { return float64(c) / float64(CPU) }

func (c CPUs) String() string { return FormatDecimal(int64(c), 3) }

var errDecimal = errors.New("not a decimal number in range")

// ParseDecimal reads a number without a sign, exactly, as a count of 10^-places.
func ParseDecimal(text string, places int) (int64, error) {
	whole, fraction, _ := strings.Cut(text, ".")
	if whole+fraction == "" {
		return 0, errDecimal
	}
	fraction = strings.TrimRight(fraction, "0")
	if len(fraction) > places {
		return 0, errDecimal
	}
	n, err := strconv.ParseUint("0"+whole+fraction+strings.Repeat("0", places-len(fraction)), 10, 63)
	if err != nil {
		return 0, errDecimal
	}
	return int64(n), nil
}

// FormatDecimal writes a count of 10^-places without trailing zeros.
func FormatDecimal(n int64, places int) string {
	digits, negative := strings.CutPrefix(strconv.FormatInt(n, 10), "-")
	digits = strings.Repeat("0", max(0, places+1-len(digits))) + digits
	text := digits[:len(digits)-places]
	if fraction := strings.TrimRight(digits[len(digits)-places:], "0"); fraction != "" {
		text += "." + fraction
	}
	if negative {
		return "-" + text
	}
	return text
}
