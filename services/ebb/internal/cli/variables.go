package cli

import (
	"os"
	"strings"
	"unicode/utf8"

	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
)

// variables reads what --env was given. It is no flag value, since pflag's errors quote those.
func variables(given []string) (map[string]string, error) {
	env := map[string]string{}
	for i, text := range given {
		name, value, set := strings.Cut(text, "=")
		if !set {
			value, set = os.LookupEnv(name)
		}
		switch {
		case !set && name == strings.ToUpper(name):
			return nil, refusal.Invalid.Errorf(
				"--env names %.80s, which is not set here; export it, or give NAME=VALUE", name)
		case !set: // it may be a value in the wrong place
			return nil, refusal.Invalid.Errorf(
				"--env number %d does not name a variable that is set in your environment; export it, "+
					"or give NAME=VALUE", i+1)
		case !utf8.ValidString(value):
			return nil, refusal.Invalid.Errorf("the value of %.80s is not UTF-8", name)
		}
		env[name] = value
	}
	return env, nil
}
