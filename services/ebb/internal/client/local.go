package client

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/ebb-scheduler/ebb/services/internal/storage/atomicfile"
)

var errNoToken = errors.New(
	"no cluster was found that you have a token for: start one with ebb up, run ebb login SERVER, or set EBB_SERVER and EBB_TOKEN")

// Local says where the ebb up that this user started last can be reached.
type Local struct {
	Server, TokenFile string
	// Certificate is the file of the one that it shows to this machine, if it speaks TLS.
	Certificate string `json:",omitempty"`
}

// Home returns this user's folder for Ebb, by the XDG convention.
func Home() (string, error) {
	if dir := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "ebb"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "share", "ebb"), err
}

// PrivateDirs returns this user's folders that hold tokens, or that say where to send them. It makes those that are
// missing, so that they can be hidden from a job before anything is put in them.
func PrivateDirs() (dirs []string) {
	if home, err := Home(); err == nil {
		dirs = append(dirs, home)
	}
	if logins, err := loginsFile(); err == nil {
		dirs = append(dirs, filepath.Dir(string(logins)))
	}
	for _, dir := range dirs {
		_ = os.MkdirAll(dir, 0o700) // a folder that cannot be made will hold no secret
	}
	return dirs
}

// LocalDataDir returns the data directory of the ebb up that this user started last, or "" if there is none.
func LocalDataDir() string {
	if local, found, _ := findLocal(); found { // a note that cannot be read leads nowhere
		return filepath.Dir(local.TokenFile)
	}
	return ""
}

func localFile(home string) atomicfile.JSON[Local] {
	return atomicfile.JSON[Local](filepath.Join(home, "local.json"))
}

// Announce lets this user's clients find an ebb up without being told where it is. The note stays
// when ebb up ends, so that a client that is waiting finds it again after a restart.
func (l Local) Announce() error {
	home, err := Home()
	if err == nil {
		err = os.MkdirAll(home, 0o700)
	}
	if err != nil {
		return err
	}
	return localFile(home).Store(l)
}

// AnnounceIfAlone leaves this user's clients with another ebb up that is still running.
func (l Local) AnnounceIfAlone() error {
	if other, found, _ := findLocal(); found && other.TokenFile != l.TokenFile { // a note that cannot be read leads nowhere
		lock := flock.New(filepath.Join(filepath.Dir(other.TokenFile), "lock"), flock.SetFlag(os.O_RDONLY))
		defer lock.Close()
		if free, err := lock.TryLock(); err == nil && !free {
			return fmt.Errorf("they go on finding the ebb up at %s", other.Server)
		}
	}
	return l.Announce()
}

func findLocal() (Local, bool, error) {
	home, err := Home()
	if err != nil {
		return Local{}, false, nil
	}
	local, found, err := localFile(home).Load()
	if errors.Is(err, os.ErrPermission) { // as it is inside a job
		return Local{}, false, nil
	}
	return local, found, err
}
