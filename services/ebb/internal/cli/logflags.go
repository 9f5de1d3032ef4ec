//go:build !client

package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ebb-scheduler/ebb/services/internal/runtime/observe"
)

// logFlags are those of every command that runs until it is stopped.
type logFlags struct{ verbose, json bool }

func (f *logFlags) add(flags *pflag.FlagSet) {
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "log more")
	flags.Var(value(&f.json, "FORMAT", "text", isJSON), "log-format", "text or json")
}

func isJSON(format string) (bool, error) {
	if format != "text" && format != "json" {
		return false, errors.New("expected text or json")
	}
	return format == "json", nil
}

func (f *logFlags) logger() *slog.Logger {
	level := slog.LevelInfo
	if f.verbose {
		level = slog.LevelDebug
	}
	if f.json { // as the default, for what libraries log
		slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level})))
	} else {
		slog.SetLogLoggerLevel(level)
	}
	return slog.New(observe.WithTraceIDs(slog.Default().Handler()))
}

// say writes to whoever is at the terminal, unless that would break a log in JSON.
func (f *logFlags) say(text string) {
	if f.json {
		slog.Info(strings.Join(strings.Fields(text), " "))
	} else {
		fmt.Fprintln(os.Stderr, text)
	}
}
