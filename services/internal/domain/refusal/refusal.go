// Package refusal defines the error with which a service's core refuses a request. Its message is written for the
// person who made the request.
package refusal

import "fmt"

// A Kind says what the caller can do about a refusal.
type Kind uint8

// The kinds of refusal.
const (
	Invalid  Kind = iota + 1 // The request is wrong in any cluster.
	Unfit                    // It does not suit this cluster as it stands.
	NotFound                 // It names something that does not exist.
	Full                     // A limit has been reached; it may work later.
	Denied                   // Its maker has no right to it.
	Stale                    // It rests on something that has changed since.
)

// An Error is a refusal. The request that got it changed nothing.
type Error struct {
	Kind    Kind
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf returns a refusal of this kind.
func (k Kind) Errorf(format string, args ...any) error {
	return &Error{Kind: k, Message: fmt.Sprintf(format, args...)}
}
