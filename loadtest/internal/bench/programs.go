package bench

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/loadtest/internal/process"
)

// traces runs ebb sim with the policies that it chooses by default.
func (b *Bench) traces(ctx context.Context) (rows []Row, _ error) {
	if b.Traces == "" {
		return []Row{{Work: "ebb sim on traces", Ebb: "-", Beside: "--traces was not given", Verdict: Unknown}}, nil
	}
	for _, trace := range []struct{ name, flags string }{
		{"venus", "--start 2020-04-07 --warmup 35d"},
		{"venus-budgets", "--config cluster.yaml --start 2020-09-01 --warmup 3d --until 26d"},
	} {
		args := append([]string{"sim", "--nodes", "nodes.csv", "--jobs", "jobs.csv", "--out", filepath.Join(b.Dir, "sim")},
			strings.Fields(trace.flags)...)
		ours, first, err := both(b, func(r Release) (time.Duration, error) {
			command := exec.CommandContext(ctx, r.ebb(), args...)
			command.Dir = filepath.Join(b.Traces, trace.name)
			return timeCommand(command)
		})
		if err != nil {
			return nil, err
		}
		rows = append(rows, faster("ebb sim on "+trace.name, ours, first, 4))
	}
	return rows, nil
}

// builds times what make demo compiles, with Go's build cache empty and the modules already downloaded.
func (b *Bench) builds(ctx context.Context) ([]Row, error) {
	ours, first, err := both(b, func(r Release) (time.Duration, error) {
		cache, err := os.MkdirTemp(b.Dir, "cache")
		if err != nil {
			return 0, err
		}
		// With --help, ebb up returns at once.
		command := exec.CommandContext(ctx, "make", "demo", "UP_FLAGS=--help")
		command.Dir, command.Env = string(r), append(os.Environ(), "GOCACHE="+cache)
		if err := os.Remove(r.ebb()); err != nil {
			return 0, err
		}
		return timeCommand(command)
	})
	return []Row{noSlower("compiling for the first make demo", ours, first)}, err
}

func timeCommand(command *exec.Cmd) (time.Duration, error) {
	began := time.Now()
	_, err := process.Output(command)
	return time.Since(began), err
}
