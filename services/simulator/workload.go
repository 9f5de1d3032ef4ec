package simulator

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/unit"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/figures"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/generate"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

const nodesFile, jobsFile = "nodes.csv", "jobs.csv"

// A workload is a trace at one spot load, and the part of it that is measured.
type workload struct {
	*trace.Trace
	window figures.Window
	// dir is where it is written, so that its runs can be repeated. It is empty for the user's own files.
	dir string
}

// assignWorkloads gives each run its workload. Runs with the same spot load share one.
func assignWorkloads(o Options, base *trace.Trace, runs []*run) (err error) {
	byDir := map[string]*workload{}
	for _, r := range runs {
		dir := o.OutDir
		if r.setting.Key == "spot-load" {
			dir = filepath.Dir(r.dir)
		} else if o.JobsPath != "" && o.SpotLoad == 1 {
			dir = ""
		}
		if byDir[dir] == nil {
			if byDir[dir], err = newWorkload(base, r.options, dir); err != nil {
				return err
			}
		}
		r.workload = byDir[dir]
	}
	return nil
}

func baseTrace(o Options) (t *trace.Trace, err error) {
	if o.JobsPath != "" {
		if o.NodesPath == "" {
			return nil, errors.New("--jobs needs --nodes, the cluster to run them on")
		}
		return trace.Read(o.NodesPath, o.JobsPath)
	}
	nodes := generate.Cluster()
	if o.NodesPath != "" {
		if nodes, err = trace.ReadNodes(o.NodesPath); err != nil {
			return nil, err
		}
	}
	if t, err = generate.Workload(nodes, o.Start, time.Duration(o.Days)*unit.Day, o.Seed); err != nil {
		return nil, fmt.Errorf("generate a workload with --days %d: %w", o.Days, err)
	}
	return t, nil
}

func newWorkload(t *trace.Trace, o Options, dir string) (_ *workload, err error) {
	if o.SpotLoad != 1 {
		if t, err = generate.SpotLoad(t, o.SpotLoad, o.Seed); err != nil {
			return nil, fmt.Errorf("at a spot load of %g, %w", o.SpotLoad, err)
		}
	}
	w := &workload{t, figures.Window{From: o.Warmup, To: o.Until}, dir}
	if o.Until == 0 {
		w.window.To = t.LastSubmit()
	}
	if w.window.From > w.window.To {
		return nil, fmt.Errorf("--warmup is %s, expected at most %s, where the workload ends",
			unit.FormatDuration(w.window.From), unit.FormatDuration(w.window.To))
	}
	for _, input := range []string{o.JobsPath, o.NodesPath} {
		if dir != "" && (sameFile(input, filepath.Join(dir, jobsFile)) || sameFile(input, filepath.Join(dir, nodesFile))) {
			return nil, fmt.Errorf("the workload would be written over %s, which is an input; choose another --out", input)
		}
	}
	return w, nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func (w *workload) write() error {
	if w.dir == "" {
		return nil
	}
	return errors.Join(writeFile(w.dir, nodesFile, w.WriteNodes), writeFile(w.dir, jobsFile, w.WriteJobs))
}
