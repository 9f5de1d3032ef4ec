package rating

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A History is every price list that has been in force. It grows only when prices change.
type History struct{ periods []period }

type period struct {
	from time.Time
	list PriceList
}

// Adopt puts a list in force from a time on.
func (h *History) Adopt(from time.Time, list PriceList) {
	if n := len(h.periods); n == 0 || !h.periods[n-1].list.equal(list) {
		h.periods = append(h.periods, period{from, list})
	}
}

// Charge rates a run at the prices in force when it started, or was placed if it never did.
func (h *History) Charge(run work.Run) Charge { return h.At(began(run)).charge(run) }

// At returns the list that was in force at a time.
func (h *History) At(t time.Time) (list PriceList) {
	for _, p := range slices.Backward(h.periods) {
		list = p.list
		if !p.from.After(t) {
			break
		}
	}
	return list
}
