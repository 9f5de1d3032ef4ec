// Package account looks up Unix users, and switches a process to run as one of them.
package account

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// An Account is a Unix user.
type Account struct {
	Name     string
	UID, GID int
	Groups   []int
	Home     string
	Shell    string
}

// Lookup asks the system's user database, which may be a directory on the network.
func Lookup(name string) (*Account, error) {
	found, err := user.Lookup(name)
	if errors.As(err, new(user.UnknownUserError)) {
		return nil, fmt.Errorf("this node has no Unix user %q", name)
	} else if err != nil {
		return nil, fmt.Errorf("look up the Unix user %q: %w", name, err)
	}
	groups, err := found.GroupIds()
	if err != nil {
		return nil, fmt.Errorf("look up the groups of the Unix user %q: %w", name, err)
	}
	var ids []int
	for _, text := range append([]string{found.Uid, found.Gid}, groups...) {
		id, err := strconv.Atoi(text)
		if err != nil {
			return nil, fmt.Errorf("the ids of the Unix user %q: %w", name, err)
		}
		ids = append(ids, id)
	}
	return &Account{
		Name: found.Username, UID: ids[0], GID: ids[1], Groups: ids[2:], Home: found.HomeDir, Shell: shell(found.Uid),
	}, nil
}

// shell asks getent for the one field that os/user leaves out.
func shell(uid string) string {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	entry, _ := exec.CommandContext(ctx, "getent", "passwd", uid).Output() // macOS has none, and gets the default
	if fields := strings.Split(strings.TrimSpace(string(entry)), ":"); len(fields) == 7 && fields[6] != "" {
		return fields[6]
	}
	return "/bin/sh"
}

// Environment returns the variables that a login sets.
func (a *Account) Environment() map[string]string {
	return map[string]string{"HOME": a.Home, "USER": a.Name, "LOGNAME": a.Name, "SHELL": a.Shell}
}

// Become makes this process the user's for good. It needs root.
func (a *Account) Become() error {
	if err := errors.Join(syscall.Setgroups(a.Groups), syscall.Setgid(a.GID), syscall.Setuid(a.UID)); err != nil {
		return fmt.Errorf("become the Unix user %q: %w", a.Name, err)
	}
	return nil
}
