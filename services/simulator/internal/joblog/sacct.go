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
	start       table.ClockTime // as written, since two rows of one run may be resolved differently
}

type sacctReader struct {
	*builder
	id, tres   string           // the columns
	runs       map[sacctRun]int // the index of the job
	unfinished map[int]bool
	firstEnd   time.Time
	latest     time.Time
	// The rows whose times were guessed, and those whose ReqTRES stood in for AllocTRES.
	guessed, requested rowCount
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
		b.Notef("For %s still running, the run time so far is used as the length.", Plural(n, "job"))
	}
	if !t.Has("Submit") && !t.Has("Eligible") {
		b.Notef("There is no Submit column, so jobs are submitted when they started.")
	}
	if !t.Has("Account") {
		b.Notef("There is no Account column, so all jobs belong to one team.")
	}
	b.noteRows(s.requested, "AllocTRES is empty although the job ran, so ReqTRES is read instead.")
	b.noteZone()
	b.noteRows(s.guessed, "a time occurred twice because the clocks went back, and the row does not show which is "+
		"meant. The shortest run and then the shortest wait are taken. "+
		"To avoid this, run sacct with SLURM_TIME_FORMAT=%s.")
	return nil
}

// times reads a row's times, and reports whether it had to guess.
func (s *sacctReader) times(r *table.Row) (_ writtenTimes, _ jobTimes, guessed bool) {
	when := func(column string) table.ClockTime {
		if noTime(r.Text(column)) {
			return table.ClockTime{}
		}
		return r.Time(column, s.Zone)
	}
	written := writtenTimes{when("Submit"), when("Eligible"), when("Start"), when("End")}
	stated := unknownLength
	if start, end := written.start, written.end; !start.IsZero() && !end.IsZero() &&
		(start.Ambiguous() || end.Ambiguous()) {
		if elapsed, ok := sacctElapsed(r); ok {
			suspended, _ := slurm.ParseElapsed(r.Text("Suspended"))
			stated = elapsed + suspended
		}
	}
	t, guessed := written.resolve(stated)
	s.firstEnd = unit.Earlier(s.firstEnd, t.end)
	for _, at := range []time.Time{t.submit, t.eligible, t.start, t.end} {
		s.latest = unit.Later(s.latest, at)
	}
	return written, t, guessed
}

func isStep(id string) bool {
	_, step, _ := strings.Cut(id[strings.LastIndexAny(id, "[]")+1:], ".")
	return jobID().MatchString(id) && strings.Trim(step, ".") != ""
}

func (s *sacctReader) read(r *table.Row) {
	// A step's id is often cut short, as in 1234567.ext+, which does no harm.
	if isStep(strings.TrimSpace(r.Raw(s.id))) {
		s.skip(r.Line, "steps, which are parts of jobs")
		return
	}
	id := r.Text(s.id)
	r.Expect(jobID().MatchString(id), s.id, "a job's id, such as 1234, 1234_7 or 1234.batch")
	written, t, guessed := s.times(r)
	if t.start.IsZero() {
		s.skip(r.Line, neverStarted)
		return
	}
	running := t.end.IsZero() && r.Has("End")
	duration, stated := sacctElapsed(r)
	if !stated {
		duration = t.length()
	}
	column := s.tres
	if r.Text(column) == "" {
		if duration == 0 && !running { // older releases give such a job a start
			s.skip(r.Line, "jobs that held no resources and ran for no time, as when cancelled in the queue")
			return
		}
		column = "ReqTRES"
	}
	tres, ok := slurm.ParseTRES(r.Text(column))
	r.Expect(ok, column, "a list such as cpu=8,gres/gpu=2,node=1")
	r.Expect(tres.GPUs <= maxJobGPUs, column, "at most a million GPUs")
	switch {
	case r.Text(column) == "":
		s.skip(r.Line, "jobs that ran, but whose GPUs neither AllocTRES nor ReqTRES gives")
		return
	case tres.GPUs == 0:
		s.skip(r.Line, noGPUs)
		return
	case duration < 0 || duration > unit.MaxDuration:
		s.skip(r.Line, "jobs that end before they start, or ten years after")
		return
	}
	if guessed {
		s.guessed.add(r.Line)
	}
	if column != s.tres {
		s.requested.add(r.Line)
	}
	j := sacctJob(r, tres)
	j.Name, j.Submit, j.Waited, j.Duration = strings.Clone(id), sinceEpoch(t.ready()), t.wait(), duration
	s.keepRun(r.Line, sacctRun{r.Text("Cluster"), j.Name, written.start}, j, running)
}

// keepRun keeps a job, or updates it from a later export.
func (s *sacctReader) keepRun(line int, run sacctRun, j trace.Job, running bool) {
	i, repeated := s.runs[run]
	if !repeated {
		s.runs[run] = len(s.jobs)
		if running {
			s.unfinished[len(s.jobs)] = true
		}
		s.keep(j)
		return
	}
	s.skip(line, "repeats of a job that another row has")
	kept := &s.jobs[i]
	kept.Duration = max(kept.Duration, j.Duration)
	if s.unfinished[i] && !running {
		kept.Submit, kept.Waited = j.Submit, j.Waited // the end may have settled an ambiguous start
		delete(s.unfinished, i)
	}
}

// sacctJob gives a job a worker on each of its nodes, if they had equal shares of its GPUs.
func sacctJob(r *table.Row, tres slurm.TRES) trace.Job {
	j := trace.Job{Budget: r.Text("Account"), User: r.Text("User"), Workers: 1}
	if tres.Nodes > 0 && tres.GPUs%tres.Nodes == 0 {
		j.Workers = tres.Nodes
	}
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

// sacctElapsed returns Slurm's own count, if the file has it. A change of the clocks does not upset it.
func sacctElapsed(r *table.Row) (_ time.Duration, stated bool) {
	switch {
	case r.Has("ElapsedRaw"):
		return r.Seconds("ElapsedRaw"), true
	case r.Has("Elapsed"):
		elapsed, ok := slurm.ParseElapsed(r.Text("Elapsed"))
		r.Expect(ok, "Elapsed", "a length of time such as 02:30:00 or 1-12:00:00")
		return elapsed, true
	}
	return 0, false
}
