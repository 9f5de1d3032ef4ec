//go:build !client

package cli

import (
	"cmp"
	"iter"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func runnable(command *cobra.Command) iter.Seq[*cobra.Command] {
	return func(yield func(*cobra.Command) bool) {
		for pending := []*cobra.Command{command}; len(pending) > 0; pending = append(pending[1:],
			pending[0].Commands()...) {
			if !pending[0].HasSubCommands() && !yield(pending[0]) {
				return
			}
		}
	}
}

// arguments returns those of the last ebb in a line of shell, whose quotes are simple.
func arguments(line string) (args []string) {
	line, _, _ = strings.Cut(line, " # ")
	if at := strings.LastIndex(line, "$(ebb "); at >= 0 {
		line, _, _ = strings.Cut(line[at+2:], ")")
	}
	_, line, _ = strings.Cut(line, "ebb ")
	var quote rune
	for _, word := range strings.FieldsFunc(line, func(r rune) bool {
		if r == quote || quote == 0 && (r == '"' || r == '\'') {
			quote ^= r
		}
		return r == ' ' && quote == 0
	}) {
		if word == "|" || word == ">" || word == "<" {
			break
		}
		args = append(args, strings.Trim(word, `"'`))
	}
	return args
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	for documented := range runnable(newRoot()) {
		if documented.Example == "" {
			t.Errorf("%s has no example", documented.CommandPath())
		}
		for line := range strings.Lines(strings.ReplaceAll(documented.Example, "\\\n", "")) {
			line = strings.TrimSpace(line)
			if !strings.Contains(line, "ebb ") {
				continue
			}
			command, rest, err := newRoot().Find(arguments(line))
			if err == nil {
				err = cmp.Or(command.ParseFlags(rest), command.ValidateArgs(command.Flags().Args()),
					command.ValidateRequiredFlags(), command.ValidateFlagGroups())
			}
			if err != nil {
				t.Errorf("%s: %v", line, err)
			}
		}
	}
}

func TestEachEntryHasItsCommandsName(t *testing.T) {
	for _, g := range groups() {
		for _, e := range g.entries {
			if name := e.build().Name(); name != e.name {
				t.Errorf("the entry %s builds ebb %s", e.name, name)
			}
		}
	}
}
