// Package filestore reads the files in which a NATS server keeps its streams, without changing them.
//
// When a NATS server starts, it truncates a file at the first damaged record, which destroys the intact records after
// it. The server also does not notice a missing file. So Ebb inspects the files before it starts the server.
package filestore

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
)

// A Stream is the directory of one stream.
type Stream struct{ Name, Dir string }

func streamsDir(store string) string { return filepath.Join(store, "jetstream", "$G", "streams") }

// Open returns a stream of the server that stores in a directory. It need not exist.
func Open(store, name string) Stream { return Stream{name, filepath.Join(streamsDir(store), name)} }

// List returns the streams that have a directory.
func List(store string) ([]Stream, error) {
	entries, err := os.ReadDir(streamsDir(store))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var streams []Stream
	for _, entry := range entries {
		if entry.IsDir() {
			streams = append(streams, Open(store, entry.Name()))
		}
	}
	return streams, nil
}

// A Survey is what a stream's files hold.
type Survey struct {
	// Exists is whether the stream has a directory, and Described whether a server could read its settings.
	Exists, Described bool
	// Last is the highest sequence that has a record, and Indexed the highest by the server's own index.
	Last, Indexed uint64
	// FirstGap and LastGap are the lowest and highest sequences below Last that have none, or 0.
	FirstGap, LastGap uint64
	// Damaged is the first file with bytes that are no record, apart from the end of the last file:
	// that may be a write which a crash cut short, and which was never acknowledged.
	Damaged string
}

// Survey reads all of a stream's files.
func (s Stream) Survey() (Survey, error) {
	if _, err := os.Stat(s.Dir); errors.Is(err, fs.ErrNotExist) {
		return Survey{}, nil
	}
	survey := Survey{Exists: true, Described: s.described(), Indexed: s.indexed()}
	blocks, err := s.blocks()
	if err != nil {
		return Survey{}, err
	}
	var buffer bytes.Buffer
	for i, b := range blocks {
		if err := b.load(&buffer); err != nil {
			return Survey{}, err
		}
		end, damaged := 0, false
		for r := range b.records(buffer.Bytes()) {
			end, damaged = r.end, damaged || r.start != end
			survey.note(r.Sequence)
		}
		if damaged || (end < buffer.Len() && i < len(blocks)-1) {
			survey.Damaged = cmp.Or(survey.Damaged, b.path)
		}
	}
	return survey, nil
}

func (s *Survey) note(sequence uint64) {
	if sequence > s.Last+1 {
		s.FirstGap, s.LastGap = cmp.Or(s.FirstGap, s.Last+1), sequence-1
	}
	s.Last = max(s.Last, sequence)
}

// A Message is one that a stream holds.
type Message struct {
	Sequence uint64
	Subject  string
	Header   []byte
	Data     []byte
}

// Messages yields, in order, the messages that are intact and have not been deleted.
func (s Stream) Messages() iter.Seq2[Message, error] {
	return func(yield func(Message, error) bool) {
		deleted := map[uint64]bool{}
		err := s.eachRecord(func(r record) bool {
			if r.deletion {
				deleted[r.Sequence] = true
			}
			return true
		})
		var last uint64
		if err == nil {
			err = s.eachRecord(func(r record) bool {
				if deleted[r.Sequence] || r.Sequence <= last {
					return true
				}
				last = r.Sequence
				return yield(r.Message, nil)
			})
		}
		if err != nil {
			yield(Message{}, err)
		}
	}
}

func (s Stream) eachRecord(visit func(record) bool) error {
	blocks, err := s.blocks()
	if err != nil {
		return err
	}
	for _, b := range blocks {
		var buffer bytes.Buffer // the records keep pointing into it
		if err := b.load(&buffer); err != nil {
			return err
		}
		for r := range b.records(buffer.Bytes()) {
			if !visit(r) {
				return nil
			}
		}
	}
	return nil
}

func (s Stream) described() bool {
	settings, _ := os.ReadFile(filepath.Join(s.Dir, "meta.inf")) // a file that is missing matches no checksum
	stated, _ := os.ReadFile(filepath.Join(s.Dir, "meta.sum"))
	return hex.EncodeToString(checksum(newHash(s.Name), settings)) == string(stated)
}

// indexed returns 0 if the index is missing or damaged, since the server then makes it anew.
func (s Stream) indexed() (last uint64) {
	const magicAndVersion, lastSequenceField = 2, 5
	index, _ := os.ReadFile(filepath.Join(s.Dir, "msgs", "index.db"))
	if len(index) < magicAndVersion+checksumSize {
		return 0
	}
	body, stated := index[:len(index)-checksumSize], index[len(index)-checksumSize:]
	if !bytes.Equal(checksum(newHash(s.Name), body), stated) {
		return 0
	}
	fields := bytes.NewReader(body[magicAndVersion:])
	for range lastSequenceField {
		last, _ = binary.ReadUvarint(fields) // the checksum vouches for it
	}
	return last
}
