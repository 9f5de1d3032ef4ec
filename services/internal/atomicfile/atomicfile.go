// Package atomicfile writes small files that other processes read, whole or not at all.
package atomicfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Write replaces a file with one that only its owner can read.
func Write(path string, data []byte) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}

// JSON is the path of a file that holds one T.
type JSON[T any] string

// Store replaces the file's value.
func (path JSON[T]) Store(value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return Write(string(path), data)
}

// Load returns the file's value, and whether there is such a file.
func (path JSON[T]) Load() (value T, found bool, err error) {
	data, err := os.ReadFile(string(path))
	if errors.Is(err, fs.ErrNotExist) {
		return value, false, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	if err != nil {
		return value, false, fmt.Errorf("read %s: %w", path, err)
	}
	return value, true, nil
}
