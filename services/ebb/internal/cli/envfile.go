package cli

import (
	"os"
	"strings"
	"unicode/utf8"

	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
)

// envLine matches NAME alone, or with a value that is quoted or plain. A comment follows a space.
var envLine = lazy.Regexp(
	`^(?:export\s+)?([A-Za-z_]\w*)(\s*=\s*(?:"([^"]*)"|'([^']*)'|([^"'\s].*?)??))?(?:\s+#.*)?$`)

// readEnvFiles expands nothing, and quotes nothing in its errors. A later line wins.
func readEnvFiles(paths []string) (map[string]string, error) {
	env := map[string]string{}
	for _, path := range paths {
		text, err := readText(path)
		if err != nil {
			return nil, refusal.Invalid.Errorf("--env-file %s: %v", path, err)
		}
		for i, line := range strings.Split(text, "\n") {
			line = strings.TrimSpace(line)
			if line == "" || line[0] == '#' {
				continue
			}
			match := envLine().FindStringSubmatch(line)
			if match == nil || !utf8.ValidString(line) {
				return nil, refusal.Invalid.Errorf("%s line %d: expected NAME=VALUE on one line, in UTF-8", path, i+1)
			}
			name, value, set := match[1], match[3]+match[4]+match[5], match[2] != ""
			if !set {
				value, set = os.LookupEnv(name)
				if !set {
					return nil, refusal.Invalid.Errorf(
						"%s line %d: names no variable that is set here, expected NAME=VALUE", path, i+1)
				}
			}
			env[name] = value
		}
	}
	return env, nil
}
