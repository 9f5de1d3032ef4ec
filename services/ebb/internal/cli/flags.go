package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// parsed is a flag whose value is read by a function, which says what it expected.
type parsed[T any] struct {
	into  *T
	parse func(string) (T, error)
	kind  string
	text  string
}

func (p *parsed[T]) String() string { return p.text }
func (p *parsed[T]) Type() string   { return p.kind }

func (p *parsed[T]) Set(text string) (err error) {
	p.text = text
	*p.into, err = p.parse(text)
	return err
}

// value returns a flag of a kind that the help names. A default goes through the same parser.
func value[T any](into *T, kind, byDefault string, parse func(string) (T, error)) pflag.Value {
	p := &parsed[T]{into: into, parse: parse, kind: kind}
	if byDefault != "" {
		if err := p.Set(byDefault); err != nil {
			panic(fmt.Sprintf("the default %q: %v", byDefault, err))
		}
	}
	return p
}

// then makes a parser whose result is converted.
func then[T, U any](parse func(string) (T, error), convert func(T) U) func(string) (U, error) {
	return func(text string) (U, error) {
		parsed, err := parse(text)
		return convert(parsed), err
	}
}

// given makes a parser for a flag that is nil when it is left out.
func given[T any](parse func(string) (T, error)) func(string) (*T, error) {
	return then(parse, func(v T) *T { return &v })
}

// listOf makes a parser for values separated by commas. Repeats are dropped.
func listOf[T comparable](parse func(string) (T, error)) func(string) ([]T, error) {
	return func(text string) (list []T, _ error) {
		for item := range strings.SplitSeq(text, ",") {
			parsed, err := parse(strings.TrimSpace(item))
			if err != nil {
				return nil, err
			}
			if !slices.Contains(list, parsed) {
				list = append(list, parsed)
			}
		}
		return list, nil
	}
}

// A choice is a flag that knows its words, which a shell can therefore complete.
type choice struct {
	pflag.Value
	words   []string
	several bool // separated by commas
}

// An enum is the values of one of the API's enums, from the first, without their prefix.
type enum[E ~int32] []string

var (
	jobStates  = enumOf[ebbv1.State]("STATE_", ebbv1.State_name)
	jobClasses = enumOf[ebbv1.Class]("CLASS_", ebbv1.Class_name)
)

func enumOf[E ~int32](prefix string, names map[int32]string) (words enum[E]) {
	for n := int32(1); names[n] != ""; n++ {
		words = append(words, strings.ToLower(strings.TrimPrefix(names[n], prefix)))
	}
	return words
}

func (e enum[E]) parse(text string) (E, error) {
	if i := slices.Index(e, strings.ToLower(text)); i >= 0 {
		return E(i + 1), nil
	}
	return 0, errors.New("expected one of " + strings.Join(e, ", "))
}

func (e enum[E]) one(into *E, kind, byDefault string) pflag.Value {
	return choice{Value: value(into, kind, byDefault, e.parse), words: e}
}

func (e enum[E]) several(into *[]E, kind, byDefault string) pflag.Value {
	return choice{Value: value(into, kind, byDefault, listOf(e.parse)), words: e, several: true}
}

func whole[N int | uint32 | uint64](least, most N) func(string) (N, error) {
	return func(text string) (N, error) {
		n, err := strconv.ParseUint(text, 10, 64)
		if err != nil || n < uint64(least) || n > uint64(most) {
			return 0, fmt.Errorf("expected a whole number from %d to %d", least, most)
		}
		return N(n), nil
	}
}

func parseCount(text string) (float64, error) {
	x, err := strconv.ParseFloat(text, 64)
	if _, ok := unit.GPUsOf(x); err != nil || !ok {
		return 0, errors.New("expected a number such as 8 or 0.5")
	}
	return x, nil
}

func parsePositiveDuration(text string) (time.Duration, error) {
	d, err := unit.ParseDuration(text)
	if err == nil && d == 0 {
		err = errors.New("expected a duration above zero")
	}
	return d, err
}

func parseTime(text string) (time.Time, error) {
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if t, err := time.Parse(layout, text); err == nil && t.Year() >= 1970 && t.Year() < 2200 {
			return t.UTC(), nil
		}
	}
	return time.Time{}, errors.New(
		"expected a date such as 2026-01-31, which is in UTC, or a time such as 2026-01-31T22:00:00+01:00")
}

// takes checks the number of arguments, and says what they should be.
func takes(least, most int, what string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return refusal.Invalid.Errorf("%s takes %s", command.Name(), what)
		}
		return nil
	}
}

var (
	noArguments = takes(0, 0, "no arguments")
	oneJob      = takes(1, 1, "one job's id")
)

var conflictingFlags = lazy.Regexp(`none of the others can be; \[(.*)\] were all set$`)

// checkFlagGroups rewords cobra's message about flags that exclude each other, which is hard to read.
func checkFlagGroups(command *cobra.Command) error {
	err := command.ValidateFlagGroups()
	if found := conflictingFlags().FindStringSubmatch(fmt.Sprint(err)); found != nil {
		return fmt.Errorf("--%s cannot be used together", strings.ReplaceAll(found[1], " ", " and --"))
	}
	return err
}
