package work

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
)

// Of a worker's output, the first OutputHead bytes and at least the last OutputTail bytes are kept.
const (
	OutputHead = 24 << 20
	OutputTail = 8 << 20
)

// An OutputPattern is the path of a file for a job's output, in which %j and the like stand for
// what OutputValues has. It is empty for none.
type OutputPattern string

const maxOutputPattern = 4096

// OutputValues tell one worker's file from another's.
type OutputValues struct {
	WorkerID
	Array      JobID // the job itself, if it is of none
	Index      int
	Name, User string
	Node       NodeName
	// NodeID counts a Slurm step's nodes. Step is nil outside a step, whose task is the Rank.
	NodeID int
	Step   *int
}

// placeholder takes in whatever follows a percent sign, so that nothing unknown passes for text.
var placeholder = lazy.Regexp(`%[0-9]{0,2}.?`)

// Check says what is wrong with the pattern, if anything.
func (p OutputPattern) Check() error {
	if err := p.CheckPath(); err != nil {
		return err
	}
	for _, found := range placeholder().FindAllString(string(p), -1) {
		if _, known := (OutputValues{}).of(found); !known {
			return errors.New("which has " + found + ", expected %j, %J, %A, %a, %b, %R, %r, %s, %n, %t, %x, %u, %N or %%")
		}
	}
	return nil
}

// CheckPath is like Check, but takes an unknown placeholder for text, as Slurm does.
func (p OutputPattern) CheckPath() error {
	if len(p) > maxOutputPattern || strings.ContainsFunc(string(p), unicode.IsControl) ||
		strings.HasSuffix(string(p), "/") {
		return fmt.Errorf("expected the path of a file, of at most %d bytes and with no control characters",
			maxOutputPattern)
	}
	return nil
}

// Path returns one worker's file.
func (p OutputPattern) Path(v OutputValues) string {
	return placeholder().ReplaceAllStringFunc(string(p), func(found string) string {
		text, _ := v.of(found)
		return text
	})
}

// of returns what a placeholder stands for. Digits before its letter pad a number with zeros.
func (v OutputValues) of(placeholder string) (text string, known bool) {
	letter := strings.TrimLeft(placeholder[1:], "0123456789")
	width, _ := strconv.Atoi(placeholder[1 : len(placeholder)-len(letter)]) // no digits, no padding
	number := func(n int) string { return fmt.Sprintf("%0*d", width, n) }
	switch letter {
	case "j":
		return number(int(v.Attempt.Job)), true
	case "J":
		if v.Step != nil {
			return fmt.Sprintf("%s.%d", number(int(v.Attempt.Job)), *v.Step), true
		}
		return number(int(v.Attempt.Job)), true
	case "s":
		if v.Step != nil {
			return number(*v.Step), true
		}
		return "batch", true
	case "n":
		return number(v.NodeID), true
	case "b":
		return number(v.Index % 10), true
	case "r":
		return number(v.Attempt.Number - 1), true
	case "A":
		return number(int(v.Array)), true
	case "a":
		return number(v.Index), true
	case "R":
		return number(v.Attempt.Number), true
	case "t":
		return number(v.Rank), true
	case "x":
		return fileName(v.Name), true
	case "u":
		return fileName(v.User), true
	case "N":
		return fileName(string(v.Node)), true
	case "%":
		return "%", true
	}
	return placeholder, false
}

// fileName keeps a name from leading to another directory.
func fileName(name string) string {
	if strings.Trim(name, ".") == "" {
		return "_"
	}
	return strings.ReplaceAll(name, "/", "_")
}
