package yamlwalk_test

import (
	"strings"
	"testing"

	"github.com/ebb-scheduler/ebb/services/internal/input/yamlwalk"
)

func TestASyntaxErrorNamesACauseThatIsHardToSee(t *testing.T) {
	for document, want := range map[string]string{
		"a:\n\tb: 1\n":             "line 2 is indented with a tab",
		"a:\u00a01\nb: 2\n":        "line 1 has a no-break space",
		"```yaml\na: 1\n```\n":     "line 1 is a Markdown fence",
		"# \u00a0\na:\n  \tb: 1\n": "line 3 is indented with a tab",
	} {
		if err := yamlwalk.Walk([]byte(document), func(yamlwalk.Value) {}); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("%q\n got: %v\nwant: %s", document, err, want)
		}
	}
}

// Unknown keys are not counted as values, so aliases of them could keep a walk going for hours.
func TestTheWalkEndsOnceItHasNoRoomForProblems(t *testing.T) {
	document := "[&x {wrong: 1}" + strings.Repeat(", *x", 1000) + "]"
	visited := 0
	err := yamlwalk.Walk([]byte(document), func(root yamlwalk.Value) {
		root.List(func(item yamlwalk.Value) {
			visited++
			item.Mapping(yamlwalk.Keys{"right": func(yamlwalk.Value) {}})
		})
	})
	if err == nil || visited != strings.Count(err.Error(), "is not a known key") {
		t.Errorf("%d items were visited to report: %v", visited, err)
	}
}

func TestADocumentThatAliasesMakeTooLargeIsNotWalked(t *testing.T) {
	long := strings.Repeat("x", 400_000)
	for document, want := range map[string]string{
		"[&x " + long + strings.Repeat(", *x", 100_000) + "]":                          "more than 16 MiB of text",
		"[&x {? " + long + " : 1}" + strings.Repeat(", *x", 100_000) + "]":             "more than 16 MiB of text",
		"[&x [" + strings.Repeat("1,", 2000) + "]" + strings.Repeat(",*x", 2000) + "]": "more than 1000000 keys and values",
		"&x [*x, *x]": "nested more than 64 deep",
	} {
		walked := false
		err := yamlwalk.Walk([]byte(document), func(yamlwalk.Value) { walked = true })
		if walked || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: walked %v, with the error %v; want %q", document, walked, err, want)
		}
	}
}

func TestAKeyIsQuotedIfItHasControlCharacters(t *testing.T) {
	err := yamlwalk.Walk([]byte(`"\e[2J\nok": 1`), func(root yamlwalk.Value) {
		root.Mapping(yamlwalk.Keys{"right": func(yamlwalk.Value) {}})
	})
	if want := `line 1: "\x1b[2J\nok" is not a known key`; err == nil || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("got %q, want %q", err, want)
	}
}
