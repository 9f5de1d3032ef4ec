// Package textfile decodes the bytes of a file that a person saved into text.
package textfile

import (
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Open opens a file, or standard input.
func Open(path string) (io.ReadCloser, error) {
	if path == Stdin {
		return io.NopCloser(os.Stdin), nil
	}
	return os.Open(path)
}

// Read decodes UTF-8 or UTF-16 if there is a byte-order mark, and otherwise returns the bytes as they are.
// It stops one byte past the limit, so that the caller can tell that the text is too long.
func Read(r io.Reader, limit int64) (string, error) {
	var text strings.Builder
	_, err := io.Copy(&text, io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), limit+1))
	return text.String(), err
}
