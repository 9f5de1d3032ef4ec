package yamlwalk

import (
	"fmt"

	"go.yaml.in/yaml/v3"
)

// Aliases can make a small document huge or endless, so these limits count an alias as a copy of its value.
const (
	maxDepth  = 64
	maxValues = 1_000_000
	maxBytes  = 16 << 20
)

// A size is how much of a document has been measured so far.
type size struct{ values, bytes int }

// add measures a value, and stops as soon as the document is too large.
func (s *size) add(node *yaml.Node, depth int) error {
	line := node.Line
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	s.values++
	s.bytes += len(node.Value)
	switch {
	case depth > maxDepth:
		return fmt.Errorf("line %d: the document is nested more than %d deep", line, maxDepth)
	case s.values > maxValues:
		return fmt.Errorf("line %d: the document has more than %d keys and values once its aliases are expanded",
			line, maxValues)
	case s.bytes > maxBytes:
		return fmt.Errorf("line %d: the document has more than %d MiB of text once its aliases are expanded",
			line, maxBytes>>20)
	}
	for _, child := range node.Content {
		if err := s.add(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}
