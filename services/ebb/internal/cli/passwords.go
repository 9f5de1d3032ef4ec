//go:build !client

package cli

import (
	"net/url"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
)

// A passwordFlag names a file with the password for the URLs of another flag.
type passwordFlag struct{ of, path string }

func addPasswordFlag(flags *pflag.FlagSet, of string) *passwordFlag {
	f := &passwordFlag{of: of}
	flags.StringVar(&f.path, of+"-password-file", "", "a `FILE` with the password of the user that --"+of+" names")
	return f
}

// fill puts the password into each URL of a list.
func (f *passwordFlag) fill(list *string) error {
	if f.path == "" || *list == "" {
		return nil
	}
	content, err := os.ReadFile(f.path)
	if err != nil {
		return refusal.Invalid.Errorf("--%s-password-file: %v", f.of, err)
	}
	password := strings.TrimRight(string(content), "\r\n")
	if password == "" {
		return refusal.Invalid.Errorf("--%s-password-file: %s is empty", f.of, f.path)
	}
	urls := strings.Split(*list, ",")
	for i, text := range urls {
		if i > 0 && !strings.Contains(text, "://") { // one more host of a DSN
			continue
		}
		u, err := url.Parse(strings.TrimSpace(text))
		if err != nil || u.User.Username() == "" {
			return refusal.Invalid.Errorf(
				"--%[1]s-password-file needs a user in each URL of --%[1]s, as in scheme://user@host", f.of)
		}
		u.User = url.UserPassword(u.User.Username(), password)
		urls[i] = strings.ReplaceAll(u.String(), ",", "%2C") // in a password, it would split the list
	}
	*list = strings.Join(urls, ",")
	return nil
}
