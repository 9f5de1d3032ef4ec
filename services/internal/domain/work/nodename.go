package work

import (
	"errors"

	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
)

var nodeNamePattern = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`)

// Check returns what is expected of a node's name, unless this is one.
func (n NodeName) Check() error {
	if !nodeNamePattern.MatchString(string(n)) {
		return errors.New("expected up to 128 letters, digits, dots, dashes and underscores")
	}
	return nil
}
