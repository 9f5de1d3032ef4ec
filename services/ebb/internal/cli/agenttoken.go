//go:build !client

package cli

import (
	"cmp"
	"os"
	"syscall"

	"github.com/ebb-scheduler/ebb/services/ebb/internal/client"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
)

func tokenFileOf(target client.Target) string {
	return cmp.Or(target.TokenFile, os.Getenv("EBB_TOKEN_FILE"))
}

// secretsOfAgent returns what the jobs of an agent that is not root could otherwise read, since they are its user's.
func secretsOfAgent(target client.Target) []string {
	if os.Geteuid() == 0 {
		return nil
	}
	return append(client.PrivateDirs(), tokenFileOf(target), client.LocalDataDir())
}

// checkAgentToken refuses a token that is given in a way that jobs could read.
func checkAgentToken(target client.Target) error {
	if target.Token != "" {
		return refusal.Invalid.Errorf(
			"every job could read --token in the list of processes; use --token-file or EBB_TOKEN")
	}
	path := tokenFileOf(target)
	if info, err := os.Stat(path); err == nil { // reading it will say if there is no such file
		if stat, ok := info.Sys().(*syscall.Stat_t); !ok || int(stat.Uid) != os.Geteuid() || info.Mode()&0o077 != 0 {
			return refusal.Invalid.Errorf("jobs could read %s; it must belong to the agent's user, with mode 0600",
				path)
		}
	}
	return nil
}
