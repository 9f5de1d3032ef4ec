// Package lazy puts off work that every start of the program would otherwise pay for.
package lazy

import (
	"regexp"
	"sync"
)

// A Pattern is a regular expression that is compiled when it is first used. Counted repeats and
// Unicode's classes take up to a millisecond each.
type Pattern struct{ compiled func() *regexp.Regexp }

// Regexp is regexp.MustCompile, put off.
func Regexp(expression string) Pattern {
	return Pattern{sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })}
}

// MatchString reports whether the text holds a match.
func (p Pattern) MatchString(text string) bool { return p.compiled().MatchString(text) }

// Remove returns the text without its matches.
func (p Pattern) Remove(text string) string { return p.compiled().ReplaceAllLiteralString(text, "") }
