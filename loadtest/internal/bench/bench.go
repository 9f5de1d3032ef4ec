// Package bench measures Ebb against its speed targets. In the same run it measures a baseline for each target, such as
// another scheduler or the cost of the underlying operation alone.
package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ebb-scheduler/ebb/loadtest/internal/ebb"
)

// A benchmark gives some rows of the table.
type benchmark struct {
	name    string
	measure func(*Bench, context.Context) ([]Row, error)
}

var benchmarks = []benchmark{
	{"startup", (*Bench).startups},
	{"loop", (*Bench).loops},
	{"submit", (*Bench).submissions},
	{"start", (*Bench).starts},
	{"place", (*Bench).placements},
	{"decide", (*Bench).decisions},
	{"victims", (*Bench).victims},
	{"memory", (*Bench).memory},
	{"traces", (*Bench).traces},
	{"simulate", (*Bench).simulation},
	{"restart", (*Bench).restarts},
	{"verify", (*Bench).verification},
	{"build", (*Bench).builds},
}

// Names returns those of the benchmarks, in the order in which they run.
func Names() (names []string) {
	for _, b := range benchmarks {
		names = append(names, b.name)
	}
	return names
}

// A Release is a checkout in which make build has run.
type Release string

func (r Release) ebb() string    { return filepath.Join(string(r), "bin", "ebb") }
func (r Release) client() string { return filepath.Join(string(r), "bin", "client", "ebb") }

// A Bench is where the benchmarks run. Its paths are absolute.
type Bench struct {
	// Ours is measured, with First, the first release, as its baseline.
	Ours, First Release
	// Traces has the folders venus and venus-budgets, or is empty.
	Traces string
	// Dir holds the data of Ebb and of its peers, so its disk is the one that is measured.
	Dir string
	// NoPeer leaves Slurm out.
	NoPeer bool
	// Progress gets the figures behind each row.
	Progress io.Writer
}

// Run measures the named benchmarks, or all. One that fails does not keep the others from running.
func (b *Bench) Run(ctx context.Context, only []string) (table Table, err error) {
	for _, name := range only {
		if !slices.Contains(Names(), name) {
			return nil, fmt.Errorf("there is no benchmark %q, expected one of %s", name, strings.Join(Names(), ", "))
		}
	}
	for _, benchmark := range benchmarks {
		if ctx.Err() != nil || (len(only) > 0 && !slices.Contains(only, benchmark.name)) {
			continue
		}
		fmt.Fprintln(b.Progress, benchmark.name)
		rows, failure := benchmark.measure(b, ctx)
		if failure != nil {
			rows, err = nil, errors.Join(err, fmt.Errorf("%s: %w", benchmark.name, failure))
		}
		table = append(table, rows...)
	}
	return table, err
}

func (b *Bench) note(format string, args ...any) { fmt.Fprintf(b.Progress, "  "+format+"\n", args...) }

// up runs a new cluster.
func (b *Bench) up(ctx context.Context, r Release, flags ...string) (*ebb.Up, error) {
	dir, err := os.MkdirTemp(b.Dir, "ebb")
	if err != nil {
		return nil, err
	}
	return ebb.Installation{Binary: r.ebb(), Dir: dir}.Up(ctx, flags...)
}

// both measures this checkout, and then the first release.
func both[T any](b *Bench, measure func(Release) (T, error)) (ours, first T, err error) {
	if ours, err = measure(b.Ours); err == nil {
		first, err = measure(b.First)
	}
	return ours, first, err
}
