// Loadtest puts Ebb under load, measures it beside its peers, and breaks it on purpose.
// It knows Ebb only as its users do: by the binary, the API and the log.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	debug.SetGCPercent(400) // it often shares its cores with what it measures
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends it at once
	root := &cobra.Command{
		Use: "loadtest", Short: "Load, benchmarks and faults for Ebb",
		SilenceUsage: true, CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.AddCommand(loadCommand(), benchCommand(), scaleCommand(), faultsCommand())
	if root.ExecuteContext(ctx) != nil {
		os.Exit(1)
	}
}

// A scratch is where a run keeps its data and logs.
type scratch struct {
	parent string
	keep   bool
}

func (s *scratch) addFlags(command *cobra.Command) {
	command.Flags().StringVar(&s.parent, "dir", "",
		"the `DIR` under which to put data and logs, and so the disk to use (default: the temporary one)")
	command.Flags().BoolVar(&s.keep, "keep", false, "keep them even if all goes well")
}

// lend gives a new directory to a function, and keeps it if that fails and has left something.
func (s *scratch) lend(use func(dir string) error) error {
	dir, err := os.MkdirTemp(s.parent, "loadtest")
	if err != nil {
		return err
	}
	if err := absolute(&dir); err != nil {
		return err
	}
	err = use(dir)
	if err == nil && !s.keep {
		return os.RemoveAll(dir)
	}
	if empty := os.Remove(dir) == nil; !empty {
		fmt.Fprintln(os.Stderr, "logs and data are kept in", dir)
	}
	return err
}

// absolute makes paths that must exist fit for processes that run elsewhere.
func absolute(paths ...*string) error {
	for _, path := range paths {
		_, missing := os.Stat(*path)
		abs, err := filepath.Abs(*path)
		if err := errors.Join(missing, err); err != nil {
			return err
		}
		*path = abs
	}
	return nil
}
