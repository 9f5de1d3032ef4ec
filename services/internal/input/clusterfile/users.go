package clusterfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
	"github.com/ebb-scheduler/ebb/services/internal/input/yamlwalk"
)

const maxUsers = 20_000

func readUsers(u *config.Users, list yamlwalk.Value) {
	*u = nil
	listed := map[string]bool{}
	list.List(func(v yamlwalk.Value) {
		var user config.User
		v.Mapping(yamlwalk.Keys{
			"name":      yamlwalk.Into(&user.Name, config.ParseUser),
			"unix_user": yamlwalk.Into(&user.UnixUser, parseUnixUser),
		}, "name")
		if user.UnixUser == "" && unixName().MatchString(user.Name) {
			user.UnixUser = user.Name
		}
		switch {
		case user.Name == "":
		case user.UnixUser == "":
			v.Problem("needs a unix_user, because its name is not a valid Unix user name")
		case listed[user.Name]:
			v.Problem("has the name of an earlier user")
		case len(listed) == maxUsers:
			v.Problem("is one too many: expected at most %d users", maxUsers)
		default:
			*u, listed[user.Name] = append(*u, user), true
		}
	})
	slices.SortFunc(*u, config.User.Compare)
}

// A directory's names may have an @. One that begins with a dash would be read as a flag.
var unixName = lazy.Regexp(`^[A-Za-z0-9_][A-Za-z0-9_.@-]{0,63}$`)

func parseUnixUser(text string) (string, error) {
	if !unixName().MatchString(text) {
		return "", errors.New("expected a Unix user's name, such as ada")
	}
	return text, nil
}

func writeUsers(w *strings.Builder, u config.Users) {
	if len(u) > 0 {
		w.WriteString("users:\n")
	}
	for _, user := range u {
		fmt.Fprintf(w, "  - {name: %s, unix_user: %s}\n", config.Quote(user.Name), config.Quote(user.UnixUser))
	}
}
