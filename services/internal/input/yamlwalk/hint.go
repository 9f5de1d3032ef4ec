package yamlwalk

import (
	"fmt"
	"strings"
)

// hint points to what often lies behind a syntax error, and the parser's message does not name.
func hint(document []byte) string {
	number := 0
	for line := range strings.Lines(string(document)) {
		number++
		code, _, _ := strings.Cut(line, "#")
		code = strings.TrimLeft(code, " ")
		switch {
		case strings.HasPrefix(code, "\t") && strings.TrimSpace(code) != "":
			return fmt.Sprintf("; line %d is indented with a tab, expected spaces", number)
		case strings.Contains(code, "\u00a0"):
			return fmt.Sprintf("; line %d has a no-break space, expected a plain one", number)
		case strings.HasPrefix(code, "```"):
			return fmt.Sprintf("; line %d is a Markdown fence, expected YAML alone", number)
		}
	}
	return ""
}
