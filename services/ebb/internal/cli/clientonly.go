//go:build client

package cli

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
)

// serverCommands returns hidden stand-ins, which say where to find the real commands.
func serverCommands() (entries []entry) {
	for _, name := range []string{
		"up", "serve", "agent", "kube", "backup", "restore", "repair", "audit", "import", "sim", "study", "backtest",
	} {
		entries = append(entries, entry{name, func() *cobra.Command {
			return &cobra.Command{
				Use: name, Hidden: true, DisableFlagParsing: true,
				RunE: func(*cobra.Command, []string) error {
					return refusal.Invalid.Errorf("this is the client-only build, which has no ebb %s; use the full ebb "+
						"program, which is in the same release archive", name)
				},
			}
		}})
	}
	return entries
}

func serverChild([]string) func() error { return nil }

// checkConfig leaves the check to the cluster.
func checkConfig(string, []byte) error { return nil }

// A client mostly waits, and every further thread adds to the time that it takes to start.
func init() { runtime.GOMAXPROCS(1) }
