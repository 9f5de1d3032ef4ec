package cli

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
)

const maxTextBytes = config.MaxDocument

// readText reads a small file that a person wrote, or standard input for "-".
func readText(path string) (string, error) {
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return "", err
		}
		defer file.Close()
	}
	text, err := decodeText(file)
	if len(text) > maxTextBytes {
		return "", fmt.Errorf("has more than %d MiB", maxTextBytes>>20)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), err
}

// decodeText obeys a byte-order mark, and stops just past maxTextBytes.
func decodeText(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxTextBytes+1))
	return string(data), err
}
