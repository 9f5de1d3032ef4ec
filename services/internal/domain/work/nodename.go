package work

import (
	"cmp"
	"errors"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
)

var nodeNamePattern = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`)

// Check returns what is expected of a node's name, unless this is one.
func (n NodeName) Check() error {
	if !nodeNamePattern().MatchString(string(n)) {
		return errors.New("expected up to 128 letters, digits, dots, dashes and underscores")
	}
	return nil
}

// Compare orders names by the number at their end, so that gpu9 comes before gpu10.
func (n NodeName) Compare(other NodeName) int {
	const digits = "0123456789"
	return cmp.Or(strings.Compare(strings.TrimRight(string(n), digits), strings.TrimRight(string(other), digits)),
		len(n)-len(other), strings.Compare(string(n), string(other)))
}
