package snapshot

import (
	"crypto/sha256"
	"debug/elf"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
)

// A name is that of an object. Only the very build that wrote a snapshot trusts it: another may
// have the same types, and yet fold differently.
type name struct{ kind, variant string }

func (n name) String() string { return n.kind + "/" + n.variant }

func (s *Store) nameOf(kind Kind) (name, error) {
	build, err := s.build()
	if err != nil {
		return name{}, fmt.Errorf("tell which build this is: %w", err)
	}
	digest := sha256.Sum256([]byte(build + "\x00" + kind.Settings))
	return name{kind.Name, hex.EncodeToString(digest[:12])}, nil
}

// minBuildID is longer than any id that is not the Go tool's own, which ends in a hash of the program.
const minBuildID = 80

var thisBuild = sync.OnceValues(func() (string, error) {
	program, err := openProgram()
	if err != nil {
		return "", err
	}
	defer program.Close()
	if sections, err := elf.NewFile(program); err == nil {
		if note := sections.Section(".note.go.buildid"); note != nil && note.Size >= minBuildID {
			id, err := note.Data()
			return string(id), err
		}
	}
	digest := sha256.New()
	_, err = io.Copy(digest, program)
	return string(digest.Sum(nil)), err
})

func openProgram() (*os.File, error) {
	if runtime.GOOS == "linux" {
		return os.Open("/proc/self/exe") // what runs, even if an upgrade has replaced its file
	}
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}
