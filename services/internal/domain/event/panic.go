package event

import (
	"errors"
	"fmt"
	"runtime/debug"
)

// ErrPanic means that a bug in Ebb stopped a decision or a fold halfway. The state is unusable.
var ErrPanic = errors.New("Ebb has met a bug") //nolint:staticcheck // it begins with a name

// Recover turns a panic into an ErrPanic that has the stack. It must be deferred.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%w: %v\n%s", ErrPanic, cause, debug.Stack())
	}
}
