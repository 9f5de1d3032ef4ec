package work

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// MaxScriptBytes bounds a Script, which is sent anew to each worker.
const MaxScriptBytes = 64 << 10

// A Script is the text of a program that travels with its job. It may hold secrets, so no message quotes it.
type Script string

// Check says why no node could run it.
func (s Script) Check() error {
	switch {
	case len(s) > MaxScriptBytes:
		return fmt.Errorf("has more than %d KiB; keep it on the nodes, and give its path as the command, after --",
			MaxScriptBytes>>10)
	case strings.ContainsRune(string(s), 0) || !utf8.ValidString(string(s)):
		return errors.New("is not UTF-8 text; save it as that")
	case len(s.Interpreter()) == 0:
		return errors.New("names no interpreter, expected a first line such as #!/bin/bash")
	}
	return nil
}

// Interpreter reads the #! line as Linux does: a program, and the rest as one argument.
func (s Script) Interpreter() []string {
	line, _, _ := strings.Cut(string(s), "\n")
	line, found := strings.CutPrefix(line, "#!")
	line = strings.TrimSpace(line)
	if !found || line == "" {
		return nil
	}
	if end := strings.IndexAny(line, " \t"); end >= 0 {
		return []string{line[:end], strings.TrimSpace(line[end:])}
	}
	return []string{line}
}
