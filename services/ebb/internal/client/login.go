package client

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/storage/atomicfile"
)

// maxTokenText is far more than a token, and keeps a wrong file out of memory and off the network.
const maxTokenText = 256

// ReadToken returns the token that is all of a reader's text.
func ReadToken(r io.Reader) (string, error) {
	text, err := io.ReadAll(io.LimitReader(r, maxTokenText+1))
	if err != nil {
		return "", err
	}
	words := strings.Fields(string(text))
	if len(words) != 1 || len(text) > maxTokenText {
		return "", refusal.Invalid.Errorf("expected one token and nothing else, as ebb token create prints it")
	}
	return words[0], nil
}

// ReadTokenFile returns the token that is all of a file.
func ReadTokenFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", refusal.Invalid.Errorf("read the token: %v", err)
	}
	defer file.Close()
	token, err := ReadToken(file)
	if err != nil {
		return "", refusal.Invalid.Errorf("read the token in %s: %v", path, err)
	}
	return token, nil
}

// givenToken returns that of the flags, or else of the environment, or none.
func (t Target) givenToken() (string, error) {
	for _, given := range []Target{t, {Token: os.Getenv("EBB_TOKEN"), TokenFile: os.Getenv("EBB_TOKEN_FILE")}} {
		if token := strings.TrimSpace(given.Token); token != "" {
			return token, nil
		}
		if given.TokenFile != "" {
			return ReadTokenFile(given.TokenFile)
		}
	}
	return "", nil
}

// logins are what ebb login has kept.
type logins struct {
	// Current is the server of the last login, for commands that name none.
	Current string           `json:"current"`
	Servers map[string]login `json:"servers"`
}

type login struct {
	Token    string `json:"token"`
	CA       string `json:"ca_file,omitempty"`
	Insecure bool   `json:"insecure,omitempty"`
}

// serverKey is the same for two ways to write one URL, but never for two schemes, hosts or ports.
func serverKey(server string) string { return strings.ToLower(strings.TrimSuffix(server, "/")) }

func loginsFile() (atomicfile.JSON[logins], error) {
	dir, err := os.UserConfigDir()
	return atomicfile.JSON[logins](filepath.Join(dir, "ebb", "logins.json")), err
}

func loadLogins() (kept logins, err error) {
	if file, homeless := loginsFile(); homeless == nil {
		kept, _, err = file.Load()
	}
	if errors.Is(err, fs.ErrPermission) { // as in a job, from which the logins are hidden
		err = nil
	}
	if kept.Servers == nil {
		kept.Servers = map[string]login{}
	}
	return kept, err
}

func (l logins) store() error {
	file, err := loginsFile()
	if err == nil {
		err = os.MkdirAll(filepath.Dir(string(file)), 0o700)
	}
	if err == nil {
		err = file.Store(l)
	}
	if err != nil {
		return fmt.Errorf("keep the logins: %w", err)
	}
	return nil
}

// withLogin fills in what is still missing from a login. A kept token goes to its own server alone.
func (t Target) withLogin() (Target, error) {
	kept, err := loadLogins()
	t.Server = cmp.Or(t.Server, kept.Current)
	if t.Server == "" { // a local ebb up, which has a certificate of its own
		return t, err
	}
	last := kept.Servers[serverKey(t.Server)]
	t.Token, t.Insecure = cmp.Or(t.Token, last.Token), t.Insecure || last.Insecure
	t.CA = cmp.Or(t.CA, os.Getenv("EBB_CA_FILE"), last.CA)
	return t, err
}

// LogIn keeps a resolved target, for commands that name its server or none.
func (t Target) LogIn() error {
	kept, err := loadLogins()
	if err != nil {
		return err
	}
	if t.CA != "" {
		if t.CA, err = filepath.Abs(t.CA); err != nil {
			return err
		}
	}
	kept.Current = serverKey(t.Server)
	kept.Servers[kept.Current] = login{Token: t.Token, CA: t.CA, Insecure: t.Insecure}
	return kept.store()
}

// LogOut forgets the login to a server, or else to the one that commands go to, and returns which.
func LogOut(server string) (string, error) {
	kept, err := loadLogins()
	if err != nil {
		return "", err
	}
	server = serverKey(cmp.Or(server, os.Getenv("EBB_SERVER"), kept.Current))
	if _, found := kept.Servers[server]; !found {
		return "", refusal.NotFound.Errorf("you are not logged in to %s",
			cmp.Or(server, "a default server; to log out of another, name it"))
	}
	delete(kept.Servers, server)
	if kept.Current == server {
		kept.Current = ""
	}
	return server, kept.store()
}
