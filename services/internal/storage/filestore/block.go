package filestore

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/minio/highwayhash"
)

// A record is, in little-endian order: its length (4 bytes), its sequence (8), its time (8), the length
// of its subject (2), the subject, the length of its header (4) and the header if it has one, the data,
// and a checksum (8) of all but the lengths of the record and the header.
const (
	fixedSize    = 22
	checksumSize = 8

	hasHeader = 1 << 31 // in the length
	erased    = 1 << 63 // in the sequence
	tombstone = 1 << 62
)

// A block is one file of records.
type block struct {
	path  string
	index int
	hash  hash.Hash64
}

func (s Stream) blocks() ([]block, error) {
	entries, err := os.ReadDir(filepath.Join(s.Dir, "msgs"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var blocks []block
	for _, entry := range entries {
		number, isBlock := strings.CutSuffix(entry.Name(), ".blk")
		if index, err := strconv.Atoi(number); isBlock && err == nil {
			path := filepath.Join(s.Dir, "msgs", entry.Name())
			blocks = append(blocks, block{path, index, newHash(fmt.Sprintf("%s-%d", s.Name, index))})
		}
	}
	slices.SortFunc(blocks, func(a, b block) int { return a.index - b.index })
	return blocks, nil
}

func (b block) load(into *bytes.Buffer) error {
	file, err := os.Open(b.path)
	if err != nil {
		return err
	}
	defer file.Close()
	into.Reset()
	_, err = into.ReadFrom(file)
	return err
}

type record struct {
	Message
	deletion   bool // it says that the message with its sequence has been deleted
	start, end int  // in its block
}

// records yields the intact records of a block's content. After damage it tries each byte as the
// start of the next.
func (b block) records(content []byte) iter.Seq[record] {
	return func(yield func(record) bool) {
		for at := 0; at+fixedSize+checksumSize <= len(content); {
			r, intact := b.parse(content[at:])
			if !intact {
				at++
				continue
			}
			r.start, r.end = at, at+r.end
			if !yield(r) {
				return
			}
			at = r.end
		}
	}
}

// maxSequence is far beyond any real one. It spares most false starts their checksum.
const maxSequence = 1 << 48

func (b block) parse(data []byte) (r record, intact bool) {
	length, sequence := binary.LittleEndian.Uint32(data), binary.LittleEndian.Uint64(data[4:])
	r.end, r.Sequence, r.deletion = int(length&^hasHeader), sequence&^(erased|tombstone),
		sequence&(erased|tombstone) != 0
	subjectEnd := fixedSize + int(binary.LittleEndian.Uint16(data[20:]))
	bodyStart := subjectEnd
	if length&hasHeader != 0 {
		bodyStart += 4
	}
	if r.Sequence >= maxSequence || r.end > len(data) || bodyStart+checksumSize > r.end {
		return record{}, false
	}
	subject, body := data[fixedSize:subjectEnd], data[bodyStart:r.end-checksumSize]
	if !bytes.Equal(checksum(b.hash, data[4:20], subject, body), data[r.end-checksumSize:r.end]) {
		return record{}, false
	}
	var headerSize int
	if length&hasHeader != 0 {
		headerSize = int(binary.LittleEndian.Uint32(data[subjectEnd:]))
	}
	if headerSize > len(body) {
		return record{}, false
	}
	r.Subject, r.Header, r.Data = string(subject), body[:headerSize], body[headerSize:]
	return r, true
}

func newHash(name string) hash.Hash64 {
	key := sha256.Sum256([]byte(name))
	h, _ := highwayhash.New64(key[:]) // it fails only for a key of another size
	return h
}

func checksum(h hash.Hash64, parts ...[]byte) []byte {
	h.Reset()
	for _, part := range parts {
		h.Write(part)
	}
	return h.Sum(nil)
}
