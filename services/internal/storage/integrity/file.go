package integrity

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"sync"
)

// fileSize is one sector, which a disk writes whole or not at all.
const fileSize = 512

// A File keeps a mark on this machine's disk. It is written before each commit is acknowledged and
// synced soon after, so it outlasts any crash of the process and costs a commit no second sync.
type File struct {
	mu    sync.Mutex
	file  *os.File
	mark  Mark
	dirty bool
}

// ReadFile returns the mark in a file. One that is missing or damaged says nothing.
func ReadFile(path string) (Mark, error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Mark{}, err
	}
	var mark Mark
	sum, text, _ := bytes.Cut(bytes.TrimSpace(data), []byte(" "))
	if string(sum) != checksum(text) || json.Unmarshal(text, &mark) != nil {
		return Mark{}, nil
	}
	return mark, nil
}

func checksum(text []byte) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE(text)) }

// OpenFile makes the file if there is none.
func OpenFile(path string) (*File, error) {
	mark, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	f := &File{file: file, mark: mark}
	if err := f.Raise(mark); err != nil { // takes its room on the disk while there is some
		return nil, errors.Join(err, file.Close())
	}
	return f, nil
}

// Load implements MarkStore.
func (f *File) Load(context.Context) (Mark, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.mark, nil
}

// Raise implements MarkStore.
func (f *File) Raise(mark Mark) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.mark, f.dirty = f.mark.Merge(mark), true
	text, err := json.Marshal(f.mark)
	if err != nil {
		return err
	}
	_, err = f.file.WriteAt(fmt.Appendf(nil, "%-*s\n", fileSize-1, checksum(text)+" "+string(text)), 0)
	return err
}

// Flush implements MarkStore.
func (f *File) Flush(context.Context) error {
	f.mu.Lock()
	dirty := f.dirty
	f.dirty = false
	f.mu.Unlock()
	if !dirty {
		return nil
	}
	return f.file.Sync()
}

// Close syncs the file and closes it.
func (f *File) Close() error { return errors.Join(f.file.Sync(), f.file.Close()) }
