package rating

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A History is every price list that has been in force. It grows only when prices change.
type History struct{ periods []Period }

// A Period is a price list, and when it came into force.
type Period struct {
	From time.Time
	List PriceList
}

// HistoryOf is the inverse of Periods.
func HistoryOf(periods []Period) History { return History{periods} }

// Periods returns the history, oldest first.
func (h *History) Periods() []Period { return h.periods }

// Adopt puts a list in force from a time on.
func (h *History) Adopt(from time.Time, list PriceList) {
	if n := len(h.periods); n == 0 || !h.periods[n-1].List.equal(list) {
		h.periods = append(h.periods, Period{from, list})
	}
}

// Charge rates a run at the prices in force when it started, or was placed if it never did.
func (h *History) Charge(run work.Run) Charge { return h.At(began(run)).charge(run) }

// At returns the list that was in force at a time.
func (h *History) At(t time.Time) (list PriceList) {
	for _, p := range slices.Backward(h.periods) {
		list = p.List
		if !p.From.After(t) {
			break
		}
	}
	return list
}
