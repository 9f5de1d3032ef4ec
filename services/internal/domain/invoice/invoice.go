// Package invoice defines an invoice, which states what an organization owes for a month.
package invoice

import (
	"cmp"
	"fmt"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Number names a closed invoice. They count from 1 without a gap; a draft has 0.
type Number uint32

// Describe names the invoice in a sentence.
func (n Number) Describe() string {
	if n == 0 {
		return "the draft"
	}
	return fmt.Sprintf("invoice %d", n)
}

// A Key says which invoice a charge goes on.
type Key struct {
	Organization work.BudgetID
	Month        rating.Month
	Currency     string
}

// Compare orders keys by month, and then by organization.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Month, other.Month), cmp.Compare(k.Organization, other.Organization),
		cmp.Compare(k.Currency, other.Currency))
}

// An Invoice is a draft, or one that is closed.
type Invoice struct {
	Number Number
	Key
	Name       string // of the organization
	Issuer     string
	ClosedAt   time.Time // zero for a draft
	TimeZone   string
	Start, End time.Time
	Digits     int // the currency's decimals
	Lines      []Line
	Credits    []Credit
	// Charged and Credited are exact. Their difference is rounded once, to the total.
	Charged, Credited, Total money.Micros
}

// An Item is what the charges of one line have in common.
type Item struct {
	Month       rating.Month // of use
	Budget      work.BudgetID
	Pool        work.Pool
	Class       work.Class
	Guarantee   time.Duration
	PerGPUHour  money.Micros
	Waiver      rating.Waiver
	SelfEvicted bool
}

// ItemOf returns the line that a posting belongs on.
func ItemOf(p rating.Posting) Item {
	return Item{
		Month: p.Month, Budget: p.Budget, Pool: p.Pool, Class: p.Class, Guarantee: p.Guarantee,
		PerGPUHour: p.PerGPUHour, Waiver: p.Waiver, SelfEvicted: p.SelfEvicted,
	}
}

// Compare orders items by month, and then by budget.
func (i Item) Compare(other Item) int {
	rank := map[bool]int{true: 1}
	return cmp.Or(cmp.Compare(i.Month, other.Month), cmp.Compare(i.Budget, other.Budget),
		cmp.Compare(i.Pool, other.Pool),
		cmp.Compare(i.Class, other.Class), cmp.Compare(i.Guarantee, other.Guarantee), cmp.Compare(i.PerGPUHour,
			other.PerGPUHour),
		cmp.Compare(i.Waiver, other.Waiver), rank[i.SelfEvicted]-rank[other.SelfEvicted])
}

// A Sum is some postings added up.
type Sum struct {
	Charges         int
	GPUMilliSeconds int64 // thousandths of a GPU, times seconds
	Amount, Forgone money.Micros
}

// SumOf returns the sum of one posting.
func SumOf(p rating.Posting) Sum {
	return Sum{
		Charges: 1, GPUMilliSeconds: int64(p.GPUs) * int64(p.Duration/time.Second), Amount: p.Amount,
		Forgone: p.Forgone,
	}
}

// Plus returns both sums together.
func (s Sum) Plus(other Sum) Sum {
	return Sum{
		s.Charges + other.Charges, s.GPUMilliSeconds + other.GPUMilliSeconds, s.Amount + other.Amount,
		s.Forgone + other.Forgone,
	}
}

// A Line sums the charges of one item.
type Line struct {
	Item
	Path string // of the budget
	Sum
}

// A Credit corrects a closed invoice in a later one, or the draft that it is on.
type Credit struct {
	Corrects Number       // 0 for the invoice that it is on
	Amount   money.Micros // below zero if it takes earlier credit back
	Reason   string
	Actor    string
}
