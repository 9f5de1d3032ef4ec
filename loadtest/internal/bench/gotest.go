package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"golang.org/x/perf/benchfmt"

	"github.com/ebb-scheduler/ebb/loadtest/internal/process"
)

// results are what a Go benchmark printed. A figure that is asked for and missing is noted in err,
// so that a row can be written without a check after each.
type results struct {
	byName map[string]*benchfmt.Result
	err    error
}

// goTest runs BenchmarkNAME of a package in a checkout, once.
func (b *Bench) goTest(ctx context.Context, in Release, pkg, name string) *results {
	command := exec.CommandContext(ctx, "go", "test", "-run", "^$", "-bench", "^Benchmark"+name+"$", "-benchtime", "1x",
		"-timeout", "2h", pkg)
	command.Dir, command.Env = string(in), append(os.Environ(), "TMPDIR="+b.Dir)
	output, err := process.Output(command)
	if err != nil {
		return &results{err: err}
	}
	for line := range strings.Lines(output) {
		if strings.HasPrefix(line, "Benchmark") {
			b.note("%s: %s", filepath.Base(string(in)), strings.Join(strings.Fields(line), " "))
		}
	}
	r := parseResults(output)
	if len(r.byName) == 0 {
		return &results{err: fmt.Errorf("%s has no Benchmark%s, or it was skipped", pkg, name)}
	}
	return r
}

var gomaxprocs = regexp.MustCompile(`-\d+$`)

// parseResults names each result by what follows the first slash.
func parseResults(output string) *results {
	r := &results{byName: map[string]*benchfmt.Result{}}
	reader := benchfmt.NewReader(strings.NewReader(output), "go test")
	for reader.Scan() {
		if result, ok := reader.Result().(*benchfmt.Result); ok {
			_, sub, _ := strings.Cut(gomaxprocs.ReplaceAllString(result.Name.String(), ""), "/")
			r.byName[sub] = result.Clone()
		}
	}
	r.err = reader.Err()
	return r
}

// value returns a figure of a sub-benchmark, in the unit that was printed.
func (r *results) value(sub, unit string) float64 {
	if result := r.byName[sub]; result != nil {
		for _, v := range result.Values {
			if v.OrigUnit == unit {
				return v.OrigValue
			}
			if v.Unit == unit {
				return v.Value
			}
		}
	}
	if r.byName != nil {
		r.err = errors.Join(r.err, fmt.Errorf("the benchmark printed no %s for %q", unit, sub))
	}
	return 0
}

// duration returns a figure that was printed in some multiple of a nanosecond.
func (r *results) duration(sub, unit string, of time.Duration) time.Duration {
	return time.Duration(r.value(sub, unit) * float64(of))
}

func (r *results) milliseconds(sub, unit string) time.Duration {
	return r.duration(sub, unit, time.Millisecond)
}
