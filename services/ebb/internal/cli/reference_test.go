//go:build !client

package cli

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
)

var rewrite = flag.Bool("rewrite", false, "write the reference page again")

const referencePage = "../../../../docs/cli.md"

const referenceIntroduction = `# Command reference

This page is each command's own help, as "make generate" writes it. Results go to standard output, and the rest to standard error.
The exit code is 2 for a wrong call or bad input, and 1 for any other failure. Durations need a unit: 90s, 1h30m, 7d.

Commands that speak to a cluster also take:

`

func TestTheReferenceIsCurrent(t *testing.T) {
	root := newRoot()
	whoami, _, _ := root.Find([]string{"whoami"})
	common := whoami.Flags().FlagUsages()

	var page strings.Builder
	fmt.Fprintf(&page, "%s```\n%s```\n", strings.ReplaceAll(referenceIntroduction, `"`, "`"), common)
	for _, command := range root.Commands() {
		describe(&page, command, squeeze(common))
	}
	if *rewrite {
		if err := os.WriteFile(referencePage, []byte(page.String()), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	kept, _ := os.ReadFile(referencePage) // one that is missing differs
	if diff := cmp.Diff(string(kept), page.String()); diff != "" {
		t.Errorf("run make generate:\n%s", diff)
	}
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), " ") }

func describe(page *strings.Builder, command *cobra.Command, common string) {
	if command.Hidden {
		return
	}
	if command.Runnable() && command.Example != "" {
		fmt.Fprintf(page, "\n## %s\n\n%s.\n\n```\n%s\n\n%s\n",
			command.CommandPath(), command.Short, command.UseLine(), command.Example)
		gap := "\n"
		for line := range strings.Lines(command.Flags().FlagUsages()) {
			if !strings.Contains(common, squeeze(line)) {
				page.WriteString(gap + line)
				gap = ""
			}
		}
		page.WriteString("```\n")
	}
	for _, sub := range command.Commands() {
		describe(page, sub, common)
	}
}
