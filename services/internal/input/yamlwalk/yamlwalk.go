// Package yamlwalk reads a YAML document value by value, so that every problem is reported with
// its line, its path and what was expected there.
package yamlwalk

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
)

const maxProblems = 20

// A Value is one place in a document.
type Value struct {
	node *yaml.Node
	path string
	walk *walk
}

type walk struct{ problems []error }

// givenUp reports whether nothing more would be reported, so that nothing more need be looked at.
func (w *walk) givenUp() bool { return len(w.problems) >= maxProblems }

// Walk parses a document, hands its root to visit, and returns the problems that were found.
func Walk(document []byte, visit func(root Value)) error {
	decoder := yaml.NewDecoder(bytes.NewReader(document))
	var first, second yaml.Node
	switch err := decoder.Decode(&first); {
	case errors.Is(err, io.EOF):
		return errors.New("the document is empty")
	case err != nil:
		// The parser's message may repeat a name from the document, of any length.
		return fmt.Errorf("%.200s%s", strings.TrimPrefix(err.Error(), "yaml: "), hint(document))
	}
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) && (err != nil || second.Content[0].Tag != "!!null") {
		return errors.New("expected one document, but more follows a --- line")
	}
	if err := new(size).add(first.Content[0], 0); err != nil {
		return err
	}
	w := &walk{}
	visit(Value{node: first.Content[0], walk: w})
	return errors.Join(w.problems...)
}

// Problem reports that something is wrong with the value. The text follows its path.
func (v Value) Problem(format string, args ...any) {
	if v.walk.givenUp() {
		return
	}
	subject := v.path
	if subject == "" {
		subject = "the document"
	}
	v.walk.problems = append(v.walk.problems,
		fmt.Errorf("line %d: %s %s", v.node.Line, subject, fmt.Sprintf(format, args...)))
}

// Keys says what to do with the value of each key that a mapping may have.
type Keys map[string]func(Value)

// Mapping visits the value's keys in the document's order. Any other key is a problem.
func (v Value) Mapping(keys Keys, required ...string) {
	if !v.is(yaml.MappingNode, "keys and values") {
		return
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(v.node.Content, 2) {
		if v.walk.givenUp() {
			return
		}
		name := pair[0].Value
		path := strings.TrimPrefix(v.path+"."+keyText(name), ".")
		key := Value{node: pair[0], path: path, walk: v.walk}
		switch visit := keys[name]; {
		case visit == nil:
			key.Problem("is not a known key; %s", suggest(keyText(name), keys))
		case seen[name]:
			key.Problem("is given twice")
		default:
			v.descend(pair[1], path, visit)
		}
		seen[name] = true
	}
	for _, name := range required {
		if !seen[name] {
			v.Problem("needs a %s", name)
		}
	}
}

// Entries visits a mapping whose keys are the document's own choice.
func (v Value) Entries(visit func(key, value Value)) {
	if !v.is(yaml.MappingNode, "keys and values") {
		return
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(v.node.Content, 2) {
		if v.walk.givenUp() {
			return
		}
		name := pair[0].Value
		key := Value{node: pair[0], path: v.path + "." + keyText(name), walk: v.walk}
		if seen[name] {
			key.Problem("is given twice")
		}
		seen[name] = true
		v.descend(pair[1], key.path, func(value Value) { visit(key, value) })
	}
}

// Empty reports whether the value is a list of nothing, or was left blank.
func (v Value) Empty() bool {
	return v.node.Tag == "!!null" || (v.node.Kind == yaml.SequenceNode && len(v.node.Content) == 0)
}

// IsList reports whether the value is a list, for a place that takes several kinds.
func (v Value) IsList() bool { return v.node.Kind == yaml.SequenceNode }

// IsMapping reports whether the value has keys and values.
func (v Value) IsMapping() bool { return v.node.Kind == yaml.MappingNode }

// List visits the value's items.
func (v Value) List(visit func(Value)) {
	if !v.is(yaml.SequenceNode, "a list") {
		return
	}
	for i, item := range v.node.Content {
		if v.walk.givenUp() {
			return
		}
		v.descend(item, fmt.Sprintf("%s[%d]", v.path, i), visit)
	}
}

// Into returns a visitor that parses a single value into a variable.
// The parser's error should read "expected …".
func Into[T any](variable *T, parse func(string) (T, error)) func(Value) {
	return func(v Value) {
		if !v.is(yaml.ScalarNode, "a single value") {
			return
		}
		parsed, err := parse(v.node.Value)
		if err != nil {
			v.Problem("is %.200q, %v", v.node.Value, err)
			return
		}
		*variable = parsed
	}
}

// is takes a value that was left blank for an empty one of any kind.
func (v Value) is(kind yaml.Kind, expected string) bool {
	if v.node.Kind == kind || v.node.Tag == "!!null" {
		return true
	}
	found := map[yaml.Kind]string{
		yaml.MappingNode:  "keys and values",
		yaml.SequenceNode: "a list",
		yaml.ScalarNode:   fmt.Sprintf("%.40q", v.node.Value),
	}
	v.Problem("is %s, expected %s", found[v.node.Kind], expected)
	return false
}

func (v Value) descend(node *yaml.Node, path string, visit func(Value)) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	visit(Value{node: node, path: path, walk: v.walk})
}

// keyText returns a key as it appears in a path: cut short, and quoted if a terminal would act on any of it.
func keyText(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return fmt.Sprintf("%.80q", name)
	}
	return fmt.Sprintf("%.80s", name)
}

func suggest(name string, keys Keys) string {
	known := slices.Sorted(maps.Keys(keys))
	distance := func(key string) int { return levenshtein.ComputeDistance(strings.ToLower(name), key) }
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) <= 2 {
		return fmt.Sprintf("did you mean %s?", nearest)
	}
	return "expected one of " + strings.Join(known, ", ")
}
