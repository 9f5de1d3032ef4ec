package event

import "time"

// AccountConfirmed says that the identity provider has vouched for a user.
type AccountConfirmed struct {
	User            string
	Issuer, Subject string   // together, the provider's permanent name for the person
	Groups          []string // those that the config names, sorted
	Email           string
	ExpiresAt       time.Time
}

// AccountSuspended takes a user's groups away, and stops their tokens from sign-on, until they sign on again.
type AccountSuspended struct{ User, Reason string }

// AccountRemoved frees a user's name for another person.
type AccountRemoved struct{ User, Actor string }

func (AccountConfirmed) event() {}
func (AccountSuspended) event() {}
func (AccountRemoved) event()   {}
