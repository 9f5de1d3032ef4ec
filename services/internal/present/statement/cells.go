package statement

import (
	"math/big"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A gpuHour is this many thousandths of a GPU, times seconds.
const gpuHour = 3_600_000

func gpuHours(milliSeconds int64, decimals int) string {
	return big.NewRat(milliSeconds, gpuHour).FloatString(decimals)
}

func exactly(micros int64) string { return money.Micros(micros).String() }

// aligned returns a way to write some amounts exactly, all with the same decimals.
func aligned(least int, amounts ...int64) func(int64) string {
	for _, amount := range amounts {
		_, fraction, _ := strings.Cut(money.Micros(amount).Format(0), ".")
		least = max(least, len(fraction))
	}
	return func(micros int64) string { return money.Micros(micros).Format(least) }
}

func count(n uint32) string { return strconv.FormatUint(uint64(n), 10) }

// id leaves out one that is 0.
func id(n uint32) string { return when(n != 0, count(n)) }

func when(holds bool, cell string) string {
	if holds {
		return cell
	}
	return ""
}

func className(c ebbv1.Class) string { return work.Class(c).String() }

func poolName(pool string) string { return work.Pool(pool).String() }

func waiverName(w ebbv1.Waiver) string { return rating.Waiver(w).String() }

func words(name string) string { return strings.ReplaceAll(name, "_", " ") }

func guarantee(d *durationpb.Duration) string {
	return when(d.AsDuration() != 0, unit.FormatDuration(d.AsDuration()))
}

func instant(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func zoneNamed(name string) *time.Location { return config.Calendar{TimeZone: name}.Location() }

// remarks joins those that are not empty.
func remarks(all ...string) (joined string) {
	for _, remark := range all {
		joined += when(joined != "" && remark != "", "; ") + remark
	}
	return joined
}

// circumstances says why some work was free, and whether its own organization evicted it.
func circumstances(waiver ebbv1.Waiver, selfEvicted bool) string {
	return remarks(words(waiverName(waiver)), when(selfEvicted, "evicted by own hp work"))
}

// offer names a class, with its guarantee if it has one.
func offer(class ebbv1.Class, promised *durationpb.Duration) string {
	return strings.TrimSpace(className(class) + " " + guarantee(promised))
}
