package authz

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// An Ownership says whose a job is now, and whose it was before each change of its budget. What a job did under one
// budget stays with that budget's team.
type Ownership struct {
	Owner
	Moves []Move // oldest first
}

// A Move records that a job left a budget. A job can move only between attempts.
type Move struct {
	From     work.BudgetID
	At       time.Time
	Attempts int // how many the job had had by then
}

// OfAttempt returns the owner that an attempt ran under, and that its output and charges belong to.
func (o Ownership) OfAttempt(number int) Owner {
	return o.before(func(m Move) bool { return number <= m.Attempts })
}

// At returns the job's owner at a time. The instant of a move belongs to the new owner.
func (o Ownership) At(t time.Time) Owner {
	return o.before(func(m Move) bool { return t.Before(m.At) })
}

func (o Ownership) before(isLater func(Move) bool) Owner {
	for _, m := range o.Moves {
		if isLater(m) {
			return Owner{Budget: m.From, User: o.User}
		}
	}
	return o.Owner
}
