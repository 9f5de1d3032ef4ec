package show

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/input/slurm/hostlist"
)

// placement says what a job asks of its nodes.
func placement(job *ebbv1.Job) string {
	var spread, linked string
	if job.GetSpread() && job.GetWorkers() > 1 {
		spread = "one worker per node"
	}
	if job.GetNvlink() {
		linked = "each worker's GPUs joined by NVLink"
	}
	return clauses(
		spread,
		prefixed("only on ", hostlist.Compress(job.GetNodes())),
		prefixed("not on ", hostlist.Compress(job.GetExcludeNodes())),
		prefixed("on nodes with ", labels(job.GetNodeLabels())),
		prefixed("within one ", Word(job.GetWithin())),
		prefixed("if there is idle room, in one ", Word(job.GetPrefer())),
		linked)
}

// uneven reports whether some of the job's workers have fewer GPUs than the others.
func uneven(job *ebbv1.Job) bool {
	const rounding = 1e-6
	return job.GetGpus() > 0 && job.GetGpus() < float64(job.GetWorkers())*job.GetGpusPerWorker()-rounding
}

// begin says what a job waits for before it joins the queue, besides its dependencies.
func begin(job *ebbv1.Job, now time.Time) string {
	var at, singleton string
	if job.GetBeginTime() != nil {
		at = "not before " + when(job.GetBeginTime(), now)
	}
	if job.GetSingleton() {
		singleton = "after its user's earlier jobs of the same name"
	}
	return clauses(at, singleton)
}

func elastic(job *ebbv1.Job) bool {
	return job.GetMinWorkers() > 0 && job.GetMinWorkers() < job.GetWorkers()
}

// workersNow gives an elastic gang's size while it has an attempt, and else its range.
func workersNow(job *ebbv1.Job) string {
	if !elastic(job) {
		return fmt.Sprint(job.GetWorkers())
	}
	if attempts := job.GetAttempts(); len(attempts) > 0 && attempts[len(attempts)-1].GetEndTime() == nil {
		return elasticSize(job, attempts[len(attempts)-1])
	}
	return fmt.Sprintf("%d-%d", job.GetMinWorkers(), job.GetWorkers())
}

// elasticSize is empty for a job whose attempts are all of one size.
func elasticSize(job *ebbv1.Job, a *ebbv1.Attempt) string {
	if !elastic(job) {
		return ""
	}
	return strconv.Itoa(len(a.GetWorkers()))
}

// shapeGPUs writes how many GPUs a job asks for, as in "1 GPU" or "2 × 8 GPUs".
func shapeGPUs(s work.Shape) string {
	switch {
	case s.Elastic():
		return fmt.Sprintf("%d-%d × %s", s.Workers, s.MaxWorkers, s.Worker.GPUs.WithUnit())
	case s.Smaller.Workers > 0:
		return fmt.Sprintf("%d × %s + %d × %s",
			s.Workers-s.Smaller.Workers, s.Worker.GPUs, s.Smaller.Workers, s.Smaller.Worker.GPUs.WithUnit())
	case s.Workers == 1:
		return s.Worker.GPUs.WithUnit()
	}
	return fmt.Sprintf("%d × %s", s.Workers, s.Worker.GPUs.WithUnit())
}

func traits(t work.Traits) string {
	return clauses(prefixed("labels ", string(t.Labels)), prefixed("rack ", string(t.Rack)),
		prefixed("domain ", string(t.Domain)),
		prefixed("NVLink ", islandSizes(t.Islands)), prefixed("enforces ", t.Enforced.String()), prefixed("address ",
			string(t.Address)))
}

// islandSizes writes two islands of four as 4+4.
func islandSizes(all work.Islands) string {
	return strings.Join(codec.Each(all, func(i work.Island) string { return strconv.Itoa(len(i)) }), "+")
}

func islandDevices(all work.Islands) string {
	return strings.Join(codec.Each(all, func(i work.Island) string {
		return strings.Join(codec.Each(i, strconv.Itoa), ",")
	}), " | ")
}

func labels(values map[string]string) string { return strings.Join(codec.LabelPairs(values), ",") }

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

// withoutEmpty drops those of the named columns that have nothing under their heading.
func withoutEmpty(rows [][]string, headings ...string) [][]string {
	for _, heading := range headings {
		column := slices.Index(rows[0], heading)
		if slices.ContainsFunc(rows[1:], func(row []string) bool { return row[column] != "" }) {
			continue
		}
		for i, row := range rows {
			rows[i] = slices.Delete(row, column, column+1)
		}
	}
	return rows
}
