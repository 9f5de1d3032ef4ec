// Package record keeps a small value in a file that survives damage, and that can be updated on a full disk.
//
// The file is a JSON object whose first field is a checksum of the rest. It is padded to a whole disk block and
// overwritten in place, so only the first write needs disk space. A second copy is written after the first. A reader
// uses the copy if the file is damaged, missing or half written.
//
// A copy-on-write file system, such as Btrfs or ZFS, may refuse even an overwrite when it is full. Workers are then
// frozen when their lease expires, and their exits are reported once there is disk space again.
package record

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
)

const (
	blockSize    = 4096
	headerStart  = `{"Checksum":"`
	headerLength = len(headerStart + `01234567",`)
)

// A File is the path of a file that holds one T, which must be a struct. Only one process at a time may write it.
type File[T any] string

func (f File[T]) paths() []string { return []string{string(f), string(f) + ".copy"} }

// Store replaces the value. Other processes see it at once, but a power cut may undo it.
func (f File[T]) Store(value T) error { return f.store(value, false) }

// StoreDurably is like Store, but waits for the disk.
func (f File[T]) StoreDurably(value T) error { return f.store(value, true) }

func (f File[T]) store(value T, durably bool) error {
	object, err := json.Marshal(value)
	if err != nil {
		return err
	}
	data := append(header(object[1:]), object[1:]...)
	data = append(data, bytes.Repeat([]byte(" "), blockSize-len(data)%blockSize)...)
	for i, path := range f.paths() {
		if err := overwrite(path, data, durably && i == 0); err != nil {
			return err
		}
	}
	return nil
}

func header(fields []byte) []byte {
	return fmt.Appendf(nil, `%s%08x",`, headerStart, crc32.ChecksumIEEE(fields))
}

func overwrite(path string, data []byte, durably bool) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err == nil {
		err = file.Truncate(int64(len(data)))
	}
	if err == nil && durably {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// Load returns the value, and whether there is one. It fails if the file is damaged and has no good copy.
func (f File[T]) Load() (value T, found bool, err error) {
	var unverified []byte
	for _, path := range f.paths() {
		data, readErr := os.ReadFile(path)
		data = bytes.TrimRight(data, " ")
		switch {
		case errors.Is(readErr, fs.ErrNotExist):
		case readErr != nil:
			err = readErr
		case len(data) > headerLength && bytes.HasPrefix(data, header(data[headerLength:])):
			return f.decode(data)
		case !bytes.HasPrefix(data, []byte(headerStart)) && json.Valid(data):
			unverified = data // the first release wrote no checksum
		default:
			err = fmt.Errorf("%s is damaged", f)
		}
	}
	if unverified != nil {
		return f.decode(unverified)
	}
	return value, false, err
}

func (f File[T]) decode(data []byte) (T, bool, error) {
	var value, none T
	if err := json.Unmarshal(data, &value); err != nil {
		return none, false, fmt.Errorf("%s is damaged: %w", f, err)
	}
	return value, true, nil
}
