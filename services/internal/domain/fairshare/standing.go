package fairshare

import (
	"cmp"
	"math"
	"math/big"
	"math/bits"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// margin is by what part a standing must be better to displace. Teams that get their due hover
// around one standing, and would otherwise trade places for nothing but lost work.
const margin = 25

// roundingError is far more than a standing can be off by, as a part of it.
const roundingError = 1e-12

// standing is rounded. Decisions compare close ones exactly, so that ties stay ties.
func (b *branch) standing() float64 {
	switch {
	case b.share == 0:
		return 0
	case b.used == 0:
		return math.Inf(1)
	}
	return (float64(b.share) / float64(b.parent.shares)) / (float64(b.used) / float64(b.parent.used))
}

// compare is negative if b stands better. No shares is worst, and otherwise no usage is best.
func (b *branch) compare(other *branch) int {
	switch {
	case b == other:
		return 0
	case b.share == 0 || other.share == 0 || b.used == 0 || other.used == 0:
		return cmp.Compare(other.standing(), b.standing())
	case b.parent == other.parent: // their totals cancel
		return compareProducts(other.share, b.used, b.share, other.used)
	}
	if mine, theirs := b.standing(), other.standing(); math.Abs(mine-theirs) > roundingError*mine {
		return cmp.Compare(theirs, mine)
	}
	return other.exactStanding().Cmp(b.exactStanding())
}

func (b *branch) exactStanding() *big.Rat {
	standing := big.NewRat(int64(b.share), int64(b.parent.shares))
	return standing.Mul(standing, big.NewRat(int64(b.parent.used), int64(b.used)))
}

// overShare reports whether b has had more than its part, once newcomers' shares are added to its siblings'.
func (b *branch) overShare(newcomers config.Share) bool {
	return b.share == 0 || compareProducts(b.parent.shares+newcomers, b.used, b.share, b.parent.used) > 0
}

func (b *branch) clearlyBetter(sibling *branch) bool {
	return b.share > 0 &&
		(sibling.share == 0 || compareProducts(b.share, sibling.used, sibling.share, b.used+b.used/margin) > 0)
}

// compareProducts compares a × x with b × y, in 128 bits.
func compareProducts(a config.Share, x unit.GPUTime, b config.Share, y unit.GPUTime) int {
	high, low := bits.Mul64(uint64(a), uint64(x))
	otherHigh, otherLow := bits.Mul64(uint64(b), uint64(y))
	return cmp.Or(cmp.Compare(high, otherHigh), cmp.Compare(low, otherLow))
}
