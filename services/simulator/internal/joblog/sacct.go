package joblog

import (
	"slices"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/input/slurm"
	"github.com/ebb-scheduler/ebb/services/internal/input/table"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

const sacctAdvice = `On a Slurm cluster, this gives what is needed:
  sacct --allusers --allocations --duplicates --parsable2 --starttime now-6weeks --format JobID,User,Account,Submit,Eligible,Start,End,ElapsedRaw,Timelimit,AllocTRES`

var (
	sacctColumns = table.Layout{"JobID or JobIDRaw", "Start", "End or Elapsed or ElapsedRaw", "AllocTRES or ReqTRES"}
	// freeText is the fields in which users may put a bar.
	freeText = []string{
		"JobName", "Constraints", "Comment", "AdminComment", "SystemComment", "Extra", "SubmitLine", "WorkDir",
	}
	// A job, a task or the waiting tasks of an array, or a part of a heterogeneous job; and perhaps a step.
	jobID = lazy.Regexp(`^\d+(_\d+|_\[[^\]]*\]?|\+\d+)?(\..+)?$`)
)

// sacctFields reads sacct's --format, in which a field may have a width: JobID%20.
func sacctFields(format string) []string {
	fields := strings.FieldsFunc(format, func(r rune) bool { return r == ',' || r == ' ' })
	for i := range fields {
		fields[i], _, _ = strings.Cut(fields[i], "%")
	}
	return fields
}

func noTime(text string) bool {
	return text == "" || strings.EqualFold(text, "Unknown") || strings.EqualFold(text, "None")
}

// A sacctRun is one start of a job. Exports that overlap list it more than once.
type sacctRun struct {
	cluster, id string
	start       time.Time
}

type sacctReader struct {
	*builder
	id, tres   string           // the columns
	runs       map[sacctRun]int // the index of the job
	unfinished map[int]bool
	firstEnd   time.Time
	latest     time.Time
}

func (b *builder) readSacct(t *table.Table) error {
	s := &sacctReader{
		builder: b, id: t.First("JobID", "JobIDRaw"), tres: t.First("AllocTRES", "ReqTRES"), runs: map[sacctRun]int{},
		unfinished: map[int]bool{},
	}
	if loose := slices.DeleteFunc(slices.Clone(freeText), func(field string) bool {
		return !t.Has(field)
	}); len(loose) == 1 {
		t.Loose = loose[0]
	}
	t.Ragged = func(line int) {
		b.skip(line, "too many or too few cells, as when a name holds a separator or a line break")
	}
	if err := t.Each(s.read); err != nil {
		return err
	}
	// sacct lists the jobs that were still there at its --starttime, which the first end is soon after.
	b.dated = true
	if !s.firstEnd.IsZero() {
		b.wholeFrom = sinceEpoch(s.firstEnd)
	}
	for i := range s.unfinished {
		if j := &b.jobs[i]; !t.Has("Elapsed") && !t.Has("ElapsedRaw") {
			j.Duration = min(sinceEpoch(s.latest)-j.Submit-j.Waited, unit.MaxDuration)
		}
	}
	if n := len(s.unfinished); n > 0 {
		b.Notef("The time so far is taken as the length of %s still running.", Plural(n, "job"))
	}
	if !t.Has("Submit") && !t.Has("Eligible") {
		b.Notef("There is no Submit column, so jobs are submitted when they started.")
	}
	if !t.Has("Account") {
		b.Notef("There is no Account column, so all jobs are one team's.")
	}
	b.noteZone()
	return nil
}

// when returns the zero time for what has not happened.
func (s *sacctReader) when(r *table.Row, column string) time.Time {
	if noTime(r.Text(column)) {
		return time.Time{}
	}
	t := r.Time(column, s.Zone)
	s.latest = unit.Later(s.latest, t)
	return t
}

func (s *sacctReader) read(r *table.Row) {
	id := r.Text(s.id)
	r.Expect(jobID.MatchString(id), s.id, "a job's id, such as 1234, 1234_7 or 1234.batch")
	if _, step, _ := strings.Cut(id[strings.LastIndexAny(id, "[]")+1:], "."); strings.Trim(step, ".") != "" {
		s.skip(r.Line, "steps, which are parts of jobs")
		return
	}
	submit, eligible, start, end := s.when(r, "Submit"), s.when(r, "Eligible"), s.when(r, "Start"), s.when(r, "End")
	s.firstEnd = unit.Earlier(s.firstEnd, end)
	if start.IsZero() || r.Text(s.tres) == "" { // older releases give a job that was cancelled in the queue a start
		s.skip(r.Line, neverStarted)
		return
	}
	tres, ok := slurm.ParseTRES(r.Text(s.tres))
	r.Expect(ok, s.tres, "a list such as cpu=8,gres/gpu=2,node=1")
	if tres.GPUs == 0 {
		s.skip(r.Line, noGPUs)
		return
	}
	// A job that waits for a dependency or a release is no demand until it is eligible.
	ready := unit.Earlier(unit.Later(submit, eligible), start)
	j := sacctJob(r, tres)
	j.Name, j.Submit, j.Waited = strings.Clone(id), sinceEpoch(ready), start.Sub(ready)
	j.Duration = sacctDuration(r, start, end)
	if j.Duration < 0 || j.Duration > unit.MaxDuration {
		s.skip(r.Line, "jobs that end before they start, or ten years after")
		return
	}
	run := sacctRun{r.Text("Cluster"), j.Name, start}
	i, repeated := s.runs[run]
	if repeated {
		s.skip(r.Line, "repeats of a job that another row has")
		s.jobs[i].Duration = max(s.jobs[i].Duration, j.Duration)
	} else {
		i, s.runs[run] = len(s.jobs), len(s.jobs)
		s.keep(j)
	}
	if !end.IsZero() {
		delete(s.unfinished, i)
	} else if !repeated && r.Has("End") {
		s.unfinished[i] = true
	}
}

// sacctJob gives a job a worker on each of its nodes, if they had equal shares of its GPUs.
func sacctJob(r *table.Row, tres slurm.TRES) trace.Job {
	j := trace.Job{Budget: r.Text("Account"), User: r.Text("User"), Workers: 1}
	if tres.Nodes > 0 && tres.GPUs%tres.Nodes == 0 {
		j.Workers = tres.Nodes
	}
	r.Expect(tres.GPUs <= maxJobGPUs, r.First("AllocTRES", "ReqTRES"), "at most a million GPUs")
	j.GPUs, j.CPUs = unit.GPUs(tres.GPUs/j.Workers)*unit.GPU, unit.CPUs(tres.CPUs)*unit.CPU/unit.CPUs(j.Workers)
	if len(tres.Models) == 1 { // one that had several takes any
		j.Models = work.Models(config.NameFor(tres.Models[0]))
	}
	// A limit may also be UNLIMITED or Partition_Limit, which is no estimate.
	if limit, ok := slurm.ParseElapsed(r.Text("Timelimit")); ok {
		j.Estimate = limit
	} else if minutes, ok := r.Float("TimelimitRaw"); ok && minutes > 0 && minutes <= unit.MaxDuration.Minutes() {
		j.Estimate = time.Duration(minutes) * time.Minute
	}
	return j
}

// sacctDuration prefers Slurm's own count, which a change of the clocks does not upset.
func sacctDuration(r *table.Row, start, end time.Time) time.Duration {
	switch {
	case r.Has("ElapsedRaw"):
		return r.Seconds("ElapsedRaw")
	case r.Has("Elapsed"):
		elapsed, ok := slurm.ParseElapsed(r.Text("Elapsed"))
		r.Expect(ok, "Elapsed", "a length of time such as 02:30:00 or 1-12:00:00")
		return elapsed
	case end.IsZero():
		return 0
	}
	return end.Sub(start)
}
