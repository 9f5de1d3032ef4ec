//go:build !client

package cli

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
)

var rewrite = flag.Bool("rewrite", false, "write the reference page again")

const referencePage = "../../../../docs/reference/commands.md"

const referenceIntroduction = `# Command reference

This page is generated from each command's help. Commands print results to standard output, and everything else to standard error.
The exit code is 2 if the command or its input is wrong, and 1 for any other failure. A duration needs a unit, as in 90s, 1h30m or 7d.

Every command that connects to a cluster also takes these flags:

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
		about := command.Long
		if about == "" {
			about = command.Short + "."
		}
		fmt.Fprintf(page, "\n## %s\n\n%s\n\n```\n%s\n\n%s\n",
			command.CommandPath(), about, command.UseLine(), command.Example)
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

// A mention is an ebb command at the start of a line or after a pipe, up to the command that it runs.
var (
	codeBlock = regexp.MustCompile("(?s)```(?:sh|console)\n(.*?)```")
	mention   = regexp.MustCompile(`(?m)(?:^\$ |^|\| |\$\()(?:bin/)?ebb ([^|;&#)\n]*)`)
)

func TestTheManualUsesOnlyCommandsAndFlagsThatExist(t *testing.T) {
	root, checked := newRoot(), 0
	err := filepath.WalkDir("../../../../docs", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".md" {
			return err
		}
		page, err := os.ReadFile(path)
		for _, block := range codeBlock.FindAllStringSubmatch(string(page), -1) {
			for _, found := range mention.FindAllStringSubmatch(commandsOf(block), -1) {
				if problem := problemWith(root, strings.Fields(found[1])); problem != "" {
					t.Errorf("%s: ebb %s: %s", path, found[1], problem)
				}
				checked++
			}
		}
		return err
	})
	if err != nil || checked < 100 {
		t.Errorf("%d commands were checked: %v", checked, err)
	}
}

// commandsOf joins continued lines, and leaves out the output in a console block.
func commandsOf(block []string) string {
	lines := strings.Split(strings.ReplaceAll(block[1], "\\\n", " "), "\n")
	if strings.HasPrefix(block[0], "```console") {
		lines = slices.DeleteFunc(lines, func(line string) bool { return !strings.HasPrefix(line, "$ ") })
	}
	return strings.Join(lines, "\n")
}

func problemWith(root *cobra.Command, words []string) string {
	command, rest, err := root.Find(words)
	if err != nil {
		return err.Error()
	}
	for _, word := range rest {
		if word == "--" {
			break
		}
		name, isFlag := strings.CutPrefix(word, "--")
		if name, _, _ = strings.Cut(name, "="); isFlag && name != "help" && command.Flags().Lookup(name) == nil {
			return "there is no flag --" + name
		}
	}
	return ""
}
