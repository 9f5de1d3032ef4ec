package yamlwalk_test

import (
	"strings"
	"testing"

	"github.com/ebb-scheduler/ebb/services/internal/yamlwalk"
)

func TestASyntaxErrorNamesACauseThatIsHardToSee(t *testing.T) {
	for document, want := range map[string]string{
		"a:\n\tb: 1\n":             "line 2 is indented with a tab",
		"a:\u00a01\nb: 2\n":        "line 1 has a no-break space",
		"```yaml\na: 1\n```\n":     "line 1 is a Markdown fence",
		"# \u00a0\na:\n  \tb: 1\n": "line 3 is indented with a tab",
	} {
		if err := yamlwalk.Walk([]byte(document), func(yamlwalk.Value) {}); err == nil || !strings.Contains(err.Error(), want) {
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
