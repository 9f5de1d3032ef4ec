package cli

import (
	"fmt"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/input/textfile"
)

const maxTextBytes = config.MaxDocumentSize

// readText reads a small file that a person wrote, or standard input for "-".
func readText(path string) (string, error) {
	file, err := textfile.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := textfile.Read(file, maxTextBytes)
	if len(text) > maxTextBytes {
		return "", fmt.Errorf("has more than %d MiB", maxTextBytes>>20)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), err
}
