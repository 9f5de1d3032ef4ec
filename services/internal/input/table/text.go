// Package table reads rows and columns from text files, whether a tool wrote them or a person saved them. Ambiguous
// input is an error, whose message gives the line, the value and how to fix it.
package table

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/input/textfile"
)

// MaxBytes is the most text that a file may hold, once it is unpacked.
const MaxBytes = 1 << 30

// A Text is a whole file, with Unix line ends. It may hold bytes that are not UTF-8.
type Text struct{ Name, Body string }

// Load reads a file, or standard input for "-".
func Load(path string) (Text, error) {
	file, err := textfile.Open(path)
	if err != nil {
		return Text{}, err
	}
	defer file.Close()
	if path == textfile.Stdin {
		path = "standard input"
	}
	return Decode(path, file)
}

// Decode unpacks gzip, and obeys a byte-order mark.
func Decode(name string, r io.Reader) (_ Text, err error) {
	buffered := bufio.NewReader(r)
	r = buffered
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		if r, err = gzip.NewReader(r); err != nil {
			return Text{}, fmt.Errorf("unpack %s: %w", name, err)
		}
	}
	body, err := textfile.Read(r, MaxBytes)
	if err != nil {
		return Text{}, fmt.Errorf("read %s: %w", name, err)
	}
	switch {
	case len(body) > MaxBytes:
		return Text{}, fmt.Errorf("%s has more than %d GiB of text; give a shorter period, or fewer columns",
			name, MaxBytes>>30)
	case strings.HasPrefix(body, "PK\x03\x04"):
		return Text{}, fmt.Errorf("%s is a workbook or a zip archive; save or unpack it as CSV", name)
	case strings.ContainsRune(body, 0):
		return Text{}, fmt.Errorf(
			"%s has NUL bytes, so the text is not UTF-8; save the file as UTF-8, plain or gzipped", name)
	case strings.Contains(body, "\n"):
		return Text{name, strings.ReplaceAll(body, "\r\n", "\n")}, nil
	}
	return Text{name, strings.ReplaceAll(body, "\r", "\n")}, nil
}

// A Line is one that is not blank.
type Line struct {
	Number int // from 1
	Text   string
	end    int // in the body, past the line end
}

// Lines yields those that are not blank.
func (t Text) Lines() iter.Seq[Line] {
	return func(yield func(Line) bool) {
		var l Line
		for text := range strings.Lines(t.Body) {
			l = Line{l.Number + 1, strings.TrimSuffix(text, "\n"), l.end + len(text)}
			if strings.TrimSpace(text) != "" && !yield(l) {
				return
			}
		}
	}
}

// Errorf returns a problem with a line.
func (t Text) Errorf(line int, format string, args ...any) error {
	return fmt.Errorf("%s line %d: %w", t.Name, line, fmt.Errorf(format, args...))
}
