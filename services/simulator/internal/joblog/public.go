package joblog

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/input/table"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

// The columns of the public traces.
var (
	phillyColumns = table.Layout{"timestamp", "duration", "num_gpus", "cluster"}
	openbColumns  = table.Layout{
		"name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli", "qos", "creation_time", "deletion_time",
		"scheduled_time",
	}
)

const maxJobGPUs = 1_000_000

// readPhilly names jobs by their place in the file. A virtual cluster is a team.
func (b *builder) readPhilly(t *table.Table) error {
	b.dated = true
	b.noteZone()
	rows := 0
	var guessed rowCount
	err := t.Each(func(r *table.Row) {
		rows++
		submit := r.Time("timestamp", b.Zone)
		j := trace.Job{
			Name:     strconv.Itoa(rows),
			Budget:   r.Name("cluster"),
			GPUs:     unit.GPUs(r.Whole("num_gpus", 0, maxJobGPUs)) * unit.GPU,
			Submit:   sinceEpoch(submit.First),
			Duration: r.Seconds("duration"),
		}
		if j.GPUs == 0 {
			b.skip(r.Line, noGPUs)
			return
		}
		if submit.Ambiguous() {
			guessed.add(r.Line)
		}
		b.keep(j)
	})
	b.noteRows(guessed, "the timestamp occurred twice because the clocks went back. The earlier time is taken.")
	return err
}

func (b *builder) noteZone() {
	b.Notef("Times without a time zone are read as %s. Use --time-zone to choose another zone.", b.Zone)
}

func (b *builder) readOpenb(t *table.Table) error {
	b.Notef("Best-effort pods are spot jobs. The layout has no teams, and memory is not simulated.")
	return t.Each(func(r *table.Row) {
		task, created := trace.OpenbTask(r), r.Seconds("creation_time")
		switch {
		case r.Text("scheduled_time") == "":
			b.skip(r.Line, neverStarted)
			return
		case task.GPUs == 0:
			b.skip(r.Line, noGPUs)
			return
		}
		started, ended := r.Seconds("scheduled_time"), r.Seconds("deletion_time")
		r.Expect(started >= created, "scheduled_time", "no time before creation_time")
		r.Expect(ended >= started, "deletion_time", "no time before scheduled_time")
		j := trace.Job{
			Name: cmp.Or(config.NameFor(r.Name("name")), "pod"), Constraints: work.Constraints{Models: task.Models},
			GPUs: task.GPUs, CPUs: task.CPUs,
			Class: work.HP, Submit: created, Waited: started - created, Duration: ended - started,
		}
		switch strings.ToLower(r.Text("qos")) {
		case "be":
			j.Class = work.Spot
		case "ls", "burstable", "guaranteed":
		default:
			r.Expect(false, "qos", "LS, BE, Burstable or Guaranteed")
		}
		b.keep(j)
	})
}
