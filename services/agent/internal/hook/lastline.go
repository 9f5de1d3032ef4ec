package hook

import (
	"bytes"
	"cmp"
	"strings"
	"sync"
	"unicode"

	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
)

// maxLine is how many bytes of a line are kept.
const maxLine = 400

// A lastLine is a writer that keeps only the start of the last line that is not blank.
type lastLine struct {
	mu       sync.Mutex
	current  []byte
	finished string
}

func (l *lastLine) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for line := range bytes.Lines(data) {
		l.current = append(l.current, line[:min(len(line), maxLine-len(l.current))]...)
		if line[len(line)-1] == '\n' {
			l.finished, l.current = cmp.Or(plainText(l.current), l.finished), l.current[:0]
		}
	}
	return len(data), nil
}

func (l *lastLine) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return cmp.Or(plainText(l.current), l.finished)
}

var colorCode = lazy.Regexp(`\x1b\[[0-9;]*[A-Za-z]`)

// plainText leaves nothing that a terminal would act on, and nothing that is not UTF-8.
func plainText(line []byte) string {
	text := colorCode().ReplaceAllString(strings.ToValidUTF8(string(line), ""), "")
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}
