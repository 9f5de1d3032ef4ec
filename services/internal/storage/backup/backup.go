// Package backup reads and writes backup files. A backup holds the event log, and the streams that are kept out of the
// log because they hold secrets or are too large.
//
// A backup is a ZIP archive. Its entry "version" holds the line "ebb backup 1". The entry "log" is an export of the
// log. An entry "streams/NAME" holds that stream's messages, oldest first. Each message is stored as the length of its
// subject, the subject, the length of its data, and the data. Lengths are four bytes, big-endian.
package backup

import (
	"archive/zip"
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
)

const (
	versionEntry  = "version"
	logEntry      = "log"
	streamsPrefix = "streams/"

	versionPrefix = "ebb backup "
	version       = versionPrefix + "1\n"

	maxVersionSize = 64
)

// The streams that a backup holds beside the log. All of Ebb's others are made again when they are missing.
const (
	Variables = "EBB_ENV"
	Secrets   = "KV_EBB_DELIVERY"
	Output    = "EBB_OUTPUT"
)

// Streams lists them.
var Streams = []string{Variables, Secrets, Output}

// A Message is one of a stream's.
type Message struct {
	Sequence uint64 // in the stream that it was read from; a backup does not keep it
	Subject  string
	Data     []byte
}

// Messages are a stream's, oldest first. An error is the last that they yield.
type Messages = iter.Seq2[Message, error]

// Assemble writes a backup of an export and of the streams that a function reads.
func Assemble(w io.Writer, export io.Reader, stream func(name string) Messages) error {
	return write(w, stream, func(entry io.Writer) error {
		_, err := io.Copy(entry, export)
		return err
	})
}

// write reads the streams in the order of Streams, and then has the log written.
func write(w io.Writer, stream func(name string) Messages, writeLog func(io.Writer) error) error {
	archive := zip.NewWriter(w)
	add := func(name string, fill func(io.Writer) error) error {
		// Compression would cost the gateway more than it saves the network.
		entry, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store, Modified: time.Now()})
		if err != nil {
			return err
		}
		return fill(entry)
	}
	if err := add(versionEntry, func(entry io.Writer) error {
		_, err := io.WriteString(entry, version)
		return err
	}); err != nil {
		return err
	}
	for _, name := range Streams {
		if err := add(streamsPrefix+name, func(entry io.Writer) error {
			return WriteMessages(entry, stream(name))
		}); err != nil {
			return fmt.Errorf("copy the stream %s: %w", name, err)
		}
	}
	if err := add(logEntry, writeLog); err != nil {
		return err
	}
	return archive.Close()
}

// WriteMessages writes messages as a backup holds them.
func WriteMessages(w io.Writer, messages Messages) error {
	var record []byte
	for m, err := range messages {
		if err != nil {
			return err
		}
		record = append(binary.BigEndian.AppendUint32(record[:0], uint32(len(m.Subject))), m.Subject...)
		record = append(binary.BigEndian.AppendUint32(record, uint32(len(m.Data))), m.Data...)
		if _, err := w.Write(record); err != nil {
			return err
		}
	}
	return nil
}

// A File is a backup, or an export, which counts as a backup with nothing but the log.
type File struct {
	content *io.SectionReader
	archive *zip.Reader // nil for an export
}

// Open finds out which of the two a file is.
func Open(file *os.File) (*File, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, refusal.Invalid.Errorf("%s cannot be read twice; give an ordinary file", file.Name())
	}
	f := &File{content: io.NewSectionReader(file, 0, info.Size())}
	var magic [2]byte
	if _, err := file.ReadAt(magic[:], 0); err != nil || string(magic[:]) != "PK" {
		return f, nil // the reader of exports says what is wrong with it
	}
	if f.archive, err = zip.NewReader(file, info.Size()); err != nil {
		return nil, fmt.Errorf("%s is cut short, or is not a backup of Ebb: %w", file.Name(), err)
	}
	switch stated := f.statedVersion(); {
	case stated == version:
		return f, nil
	case strings.HasPrefix(stated, versionPrefix):
		return nil, fmt.Errorf("%s was %w", file.Name(), events.ErrNewerFormat)
	}
	return nil, fmt.Errorf("%s is damaged, or is not a backup of Ebb", file.Name())
}

// statedVersion returns the beginning of the version entry, or nothing if the entry cannot be read.
// It does not trust the size that the archive states, which may be damaged.
func (f *File) statedVersion() string {
	entry, err := f.open(versionEntry)
	if err != nil {
		return ""
	}
	stated, err := io.ReadAll(io.LimitReader(entry, maxVersionSize))
	if err != nil {
		return ""
	}
	return string(stated)
}

// open opens an entry of the archive. It never returns io.EOF, which a caller would take for an empty entry.
func (f *File) open(name string) (io.Reader, error) {
	entry, err := f.archive.Open(name)
	if errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("the entry %s lies past the end of the file", name)
	}
	return entry, err
}

// Complete reports whether the file has more than the log.
func (f *File) Complete() bool { return f.archive != nil }

// Log returns the export from its beginning.
func (f *File) Log() (io.Reader, error) {
	if f.archive == nil {
		return io.NewSectionReader(f.content, 0, f.content.Size()), nil
	}
	return f.open(logEntry)
}

// Stream yields the messages of one of Streams.
func (f *File) Stream(name string) Messages {
	return func(yield func(Message, error) bool) {
		if f.archive == nil {
			return
		}
		entry, err := f.open(streamsPrefix + name)
		for in := bufio.NewReader(entry); err == nil; {
			var m Message
			m, err = readMessage(in)
			if err == nil && !yield(m, nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(Message{}, fmt.Errorf("the backup's copy of %s is damaged: %w", name, err))
		}
	}
}

// CheckStreams reads all that is not the log, and fails if any of it is damaged.
func (f *File) CheckStreams() error {
	for _, name := range Streams {
		for _, err := range f.Stream(name) {
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// readMessage returns io.EOF only between messages.
func readMessage(in io.Reader) (Message, error) {
	subject, err := readField(in)
	if err != nil {
		return Message{}, err
	}
	data, err := readField(in)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return Message{Subject: string(subject), Data: data}, err
}

func readField(in io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(in, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size > events.MaxCommitSize {
		return nil, fmt.Errorf("a message claims to have %d bytes", size)
	}
	field := make([]byte, size)
	_, err := io.ReadFull(in, field)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return field, err
}
