package event

import (
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// NotificationsChosen replaces a user's choice of emails.
type NotificationsChosen struct {
	User   string
	Choice work.Notify
}

// NotificationRaised is an email for the email destination to deliver.
type NotificationRaised struct {
	User, Address string
	Occasion      work.Occasion
	Job           work.JobID // or array; 0 for a budget
	Subject, Text string
}

// SpendingNearedLimit says that a budget has spent or promised most of its limit for the month.
type SpendingNearedLimit struct {
	Budget           work.BudgetID
	Committed, Limit money.Micros
}

func (NotificationsChosen) event() {}
func (NotificationRaised) event()  {}
func (SpendingNearedLimit) event() {}
