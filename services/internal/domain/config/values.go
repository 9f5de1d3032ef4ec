package config

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Limits on names.
const (
	maxUserName = 128
	maxName     = 63  // characters of a budget's own name
	MaxPath     = 255 // bytes of a budget's path
	maxPoolName = 128
)

// Lengths are counted apart: a counted repeat of all Unicode's letters takes milliseconds to compile.
var (
	namePattern = lazy.Regexp(`^[\pL\pN][\pL\pN._-]*$`)
	userPattern = lazy.Regexp(`^[\pL\pN_][\pL\pN._@+-]*$`)
)

func isName(text string) bool {
	return utf8.RuneCountInString(text) <= maxName && namePattern().MatchString(text)
}

// ParseName reads a budget's own name.
func ParseName(text string) (string, error) {
	if !isName(text) {
		return "", errors.New(
			"expected up to 63 letters, digits, dots, dashes and underscores, beginning with a letter or digit")
	}
	return text, nil
}

// ParsePath reads a budget's path.
func ParsePath(text string) (string, error) {
	for name := range strings.SplitSeq(text, "/") {
		if !isName(name) || len(text) > MaxPath {
			return "", errors.New("expected the whole path of a budget, such as vision/robots")
		}
	}
	return text, nil
}

// ParseUser reads a user's name.
func ParseUser(text string) (string, error) {
	if utf8.RuneCountInString(text) > maxUserName || !userPattern().MatchString(text) {
		return "", errors.New(
			"expected a user's name of up to 128 letters, digits and . _ @ + -, such as ada or ada@example.org")
	}
	return text, nil
}

// ParseMaxTime reads a budget's longest time limit.
func ParseMaxTime(text string) (time.Duration, error) {
	if text == formatMaxTime(0) {
		return 0, nil
	}
	d, err := DurationBetween(time.Second, unit.MaxDuration)(text)
	if err != nil {
		return 0, fmt.Errorf("%w, or unlimited", err)
	}
	return d, nil
}

func formatMaxTime(d time.Duration) string {
	if d == 0 {
		return "unlimited"
	}
	return unit.FormatDuration(d)
}

// ParseMaxQueued reads a budget's limit on waiting jobs.
func ParseMaxQueued(text string) (int, error) {
	if text == formatMaxQueued(0) {
		return 0, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > 1_000_000_000 {
		return 0, errors.New("expected a whole number of jobs from 1 to 1000000000, or unlimited")
	}
	return n, nil
}

func formatMaxQueued(jobs int) string {
	if jobs == 0 {
		return "unlimited"
	}
	return strconv.Itoa(jobs)
}

// ParseSpendingLimit reads a budget's spending limit.
func ParseSpendingLimit(text string) (money.Micros, error) {
	if text == formatSpendingLimit(NoSpendingLimit) {
		return NoSpendingLimit, nil
	}
	limit, err := money.Parse(text)
	if err != nil || limit > 1_000_000_000_000*money.Unit {
		return 0, errors.New(
			"expected an amount from 0 to 1000000000000 without its currency, such as 5000, or unlimited")
	}
	return limit, nil
}

func formatSpendingLimit(limit money.Micros) string {
	if limit == NoSpendingLimit {
		return "unlimited"
	}
	return limit.String()
}

// ParsePool reads a pool's name.
func ParsePool(text string) (work.Pool, error) {
	if text == "" || len(text) > maxPoolName || !utf8.ValidString(text) {
		return "", fmt.Errorf("expected a GPU model of 1 to %d bytes, as ebb nodes shows it", maxPoolName)
	}
	return work.Pool(text), nil
}

// ParseShare reads a budget's share.
func ParseShare(text string) (Share, error) {
	n, err := unit.ParseDecimal(text, 3)
	if err != nil || Share(n) > 1_000_000_000*OneShare {
		return 0, errors.New("expected a number from 0 to 1000000000, such as 35 or 0.5")
	}
	return Share(n), nil
}

// ParseLimit reads a limit on GPUs.
func ParseLimit(text string) (unit.GPUs, error) {
	if text == FormatLimit(Unlimited) {
		return Unlimited, nil
	}
	n, err := unit.ParseDecimal(text, 3)
	if err != nil {
		return 0, errors.New("expected a number of GPUs such as 64, or unlimited")
	}
	return unit.GPUs(n), nil
}

// DurationBetween returns a parser of durations within a range.
func DurationBetween(least, most time.Duration) func(string) (time.Duration, error) {
	return func(text string) (time.Duration, error) {
		d, err := unit.ParseDuration(text)
		if err != nil || d < least || d > most {
			return 0, fmt.Errorf("expected a duration with a unit, from %s to %s",
				unit.FormatDuration(least), unit.FormatDuration(most))
		}
		return d, nil
	}
}
