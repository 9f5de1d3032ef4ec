package work

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
)

// MaxLabels is how many labels a node may have, or a job may ask for.
const MaxLabels = 32

// Labels is a set of KEY=VALUE pairs, kept as Models is.
type Labels string

var labelPattern = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9._/-]{0,62}=[A-Za-z0-9._/-]{1,63}$`)

// LabelsOf returns the set of some pairs, unchecked.
func LabelsOf(pairs []string) Labels { return Labels(joinSet(pairs)) }

// ParseLabels returns the set of some pairs, if they are well formed and give each key one value.
func ParseLabels(pairs []string) (Labels, error) {
	if len(pairs) > MaxLabels {
		return "", fmt.Errorf("has %d labels, expected at most %d", len(pairs), MaxLabels)
	}
	values := make(map[string]string, len(pairs))
	for _, pair := range pairs {
		if !labelPattern().MatchString(pair) {
			return "", fmt.Errorf(
				"has %.40q, expected KEY=VALUE, each of 1 to 63 letters, digits and . _ / -, the key beginning with a letter or digit", pair)
		}
		key, value, _ := strings.Cut(pair, "=")
		if other, given := values[key]; given && other != value {
			return "", fmt.Errorf("has both %s=%s and %s, expected one value for a key", key, other, pair)
		}
		values[key] = value
	}
	return LabelsOf(pairs), nil
}

// Pairs returns the labels in order.
func (l Labels) Pairs() []string { return splitSet(string(l)) }

// With returns these labels and some more.
func (l Labels) With(more Labels) Labels { return LabelsOf(append(l.Pairs(), more.Pairs()...)) }

// Include reports whether all the wanted labels are among these.
func (l Labels) Include(wanted Labels) bool {
	for rest := string(wanted); rest != ""; {
		var pair string
		pair, rest, _ = strings.Cut(rest, ",")
		if !inSet(string(l), pair) {
			return false
		}
	}
	return true
}

func joinSet(items []string) string {
	if len(items) < 2 { // as for nearly every job
		return strings.Join(items, "")
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(items))), ",")
}

func splitSet(set string) []string {
	if set == "" {
		return nil
	}
	return strings.Split(set, ",")
}

func inSet(set, item string) bool {
	for set != "" {
		var first string
		first, set, _ = strings.Cut(set, ",")
		if first == item {
			return true
		}
	}
	return false
}
