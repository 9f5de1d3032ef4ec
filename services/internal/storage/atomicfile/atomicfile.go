// Package atomicfile writes files atomically, so that other processes never read a partly written file.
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
func Write(path string, data []byte) error { return place(path, all(data), os.Rename) }

// Create is Write for a file that must be new. If there is one, it stays, and the error is fs.ErrExist.
func Create(path string, data []byte) error { return place(path, all(data), os.Link) }

func all(data []byte) func(*os.File) error {
	return func(w *os.File) error {
		_, err := w.Write(data)
		return err
	}
}

// Stream is Write for what a function writes. If that fails, the file stays as it was.
func Stream(path string, write func(*os.File) error) error { return place(path, write, os.Rename) }

func place(path string, write func(*os.File) error, name func(temporary, path string) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name()) //nolint:errcheck // there is none once it is renamed
	defer file.Close()
	if err := write(file); err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return err
	}
	return name(file.Name(), path)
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
