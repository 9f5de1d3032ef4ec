package show

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// Jobs writes a line for each job.
func Jobs(w io.Writer, jobs []*ebbv1.Job, now time.Time) error {
	rows := [][]string{{"ID", "NAME", "STATE", "CLASS", "BUDGET", "USER", "GPUS", "ATTEMPTS", "AGE", "REASON"}}
	for _, job := range jobs {
		rows = append(rows, []string{
			listedID(job), shorten(Title(job), 30), Word(job.GetState()), Word(job.GetClass()),
			job.GetBudget(), job.GetUser(), GPUs(job), attempts(job),
			unit.FormatDuration(max(0, now.Sub(job.GetSubmitTime().AsTime())).Round(time.Second)), Remark(job, now),
		})
	}
	return fitted(w, rows, give{
		cut: []string{"NAME", "BUDGET", "REASON"}, omit: []string{"ATTEMPTS", "CLASS", "BUDGET", "AGE"},
	})
}

// Status says in one line where a job is.
func Status(job *ebbv1.Job) string {
	status := fmt.Sprintf("job %s %s", job.GetId(), Word(job.GetState()))
	if reason(job) != "" {
		status += ": " + Text(reason(job))
	}
	return status
}

// Job writes a job's contract, and its attempts if it has any.
func Job(w io.Writer, job *ebbv1.Job, now time.Time) error { return Contract(w, job, nil, now) }

// Contract is Job, and also says where the job got less than was asked for.
func Contract(w io.Writer, job *ebbv1.Job, asked *ebbv1.SubmitJobRequest, now time.Time) error {
	state := Word(job.GetState())
	if reason(job) != "" {
		state += ": " + reason(job)
	}
	rows := slices.Concat(Facts{{"Job", job.GetId()}, {"Name", job.GetName()}, {"State", state}},
		Terms(job, asked, now), Exposure(job, now), prospect(job.GetProspect(), now))
	if job.ExitCode != nil {
		rows = append(rows, []string{"Exit code", strconv.Itoa(int(job.GetExitCode()))})
	}
	if err := facts(w, rows); err != nil || len(job.GetAttempts()) == 0 {
		return err
	}
	fmt.Fprintln(w)
	rows = [][]string{{"ATTEMPT", "OUTCOME", "WORKERS", "WHERE", "STARTED", "RAN", "LOST", "CHARGE", "REASON"}}
	for _, a := range job.GetAttempts() {
		rows = append(rows, []string{
			attemptNumber(a), Outcome(a), elasticSize(job, a), where(a), clock(a.GetStartTime()), Ran(a, now),
			lostWork(a), Charge(a), a.GetReason(),
		})
	}
	return Table(w, withoutEmpty(rows, "WORKERS", "LOST"))
}

// Terms is what a job has asked for and been promised. The request may be nil.
func Terms(job *ebbv1.Job, asked *ebbv1.SubmitJobRequest, now time.Time) Facts {
	return Facts{
		{"Array", array(job)},
		{"Held by", job.GetHeldBy()},
		{"After", dependencies(job)},
		{"Begin", begin(job, now)},
		{"Command", shellWords(job.GetCommand())},
		{"Variables", variableNames(job.GetEnvNames())},
		{"Image", job.GetImage()},
		{"Workload", workload(job.GetWorkload())},
		{"Output", job.GetOutput()},
		{"Budget", budget(job)},
		{"User", job.GetUser()},
		{"Reservation", job.GetReservation()},
		{"Size", size(job)},
		{"Placement", placement(job)},
		{"Sharing", sharing(job)},
		{"GPU use", gpuUse(job, now)},
		{"Class", protection(job) + minRuntimeCut(job, asked)},
		{"Priority", priority(job)},
		{"Time limit", timeLimit(job, asked)},
		{"Estimate", estimate(job)},
		{"Retries", retries(job)},
		{"When stopped", whenStopped(job)},
		{"Checkpoint", lastCheckpoint(job, now)},
		{"Restart", restartTime(job)},
		{"Not charged", interruptedTime(job)},
		{"Submitted", clockIn(now.Location(), job.GetSubmitTime())},
		{"Ended", clockIn(now.Location(), job.GetEndTime())},
	}
}

// Title is a job's name, or else its command.
func Title(job *ebbv1.Job) string { return cmp.Or(job.GetName(), shellWords(job.GetCommand())) }

// GPUs writes how many a job has or asks for, as in 2×8.
func GPUs(job *ebbv1.Job) string {
	if uneven(job) {
		return number(job.GetGpus())
	}
	if job.GetWorkers() > 1 {
		return fmt.Sprint(workersNow(job), "×", number(job.GetGpusPerWorker()))
	}
	return number(job.GetGpusPerWorker())
}

// Remark says why a job waits or has ended, or that it is idle.
func Remark(job *ebbv1.Job, now time.Time) string { return cmp.Or(reason(job), idleness(job, now)) }

func attemptNumber(a *ebbv1.Attempt) string {
	if a.GetDebug() {
		return fmt.Sprint(a.GetNumber(), " (debug)")
	}
	return fmt.Sprint(a.GetNumber())
}

// Outcome says how an attempt ended, and by what right if it was evicted.
func Outcome(a *ebbv1.Attempt) string {
	if a.GetOutcome() == ebbv1.Outcome_OUTCOME_EVICTED && Word(a.GetEvictionCause()) != "" {
		return "evicted: " + cause(a.GetEvictionCause())
	}
	return cmp.Or(Word(a.GetOutcome()), "-")
}

func budget(job *ebbv1.Job) string {
	if job.GetChargesBudget() {
		return job.GetBudget() + ", and the job counts against its fair share"
	}
	return job.GetBudget() + ", but the job does not count against its fair share"
}

func priority(job *ebbv1.Job) string {
	if job.GetPriority() == 0 {
		return ""
	}
	return fmt.Sprintf("%d, among %s's own jobs", job.GetPriority(), job.GetUser())
}

func minRuntimeCut(job *ebbv1.Job, asked *ebbv1.SubmitJobRequest) string {
	got := job.GetRequestedMinRuntime().AsDuration()
	if job.GetMinRuntime().AsDuration() < got {
		return fmt.Sprintf(" in this attempt, of the %s that it asks for", duration(job.GetRequestedMinRuntime()))
	}
	if got >= asked.GetMinRuntime().AsDuration() {
		return ""
	}
	bound := "the cluster's cap"
	if got == job.GetTimeLimit().AsDuration() {
		bound = "its time limit"
	}
	return fmt.Sprintf(" (%s was asked for, and cut to %s)", duration(asked.GetMinRuntime()), bound)
}

func size(job *ebbv1.Job) string {
	parts := []string{
		strings.TrimSpace(number(job.GetGpusPerWorker())+" "+strings.Join(job.GetGpuModels(), " or ")) + " GPU",
	}
	if job.GetGpusPerWorker() != 1 {
		parts[0] += "s"
	}
	var shared []string
	if job.Cpus == nil {
		shared = append(shared, "CPUs")
	} else {
		parts = append(parts, number(job.GetCpus())+" CPUs")
	}
	if job.MemoryBytes == nil {
		shared = append(shared, "memory")
	} else {
		parts = append(parts, unit.Bytes(job.GetMemoryBytes()).String()+" of memory")
	}
	if len(shared) > 0 {
		parts = append(parts, "a share of the node's "+strings.Join(shared, " and "))
	}
	workers := plural(int(job.GetWorkers()), "worker")
	if elastic(job) {
		workers = fmt.Sprint(job.GetMinWorkers(), " to ", workers)
	}
	if uneven(job) {
		return fmt.Sprintf("%s with at most %s; %s in all", workers, strings.Join(parts, ", "), gpuCount(job.GetGpus()))
	}
	return workers + " with " + strings.Join(parts, ", ")
}

func sharing(job *ebbv1.Job) string {
	if gpus := job.GetGpusPerWorker(); gpus == 0 || gpus >= 1 {
		return ""
	}
	return "a fraction is for scheduling only: other jobs may use the same GPU, and its memory is not isolated"
}

func protection(job *ebbv1.Job) string {
	switch job.GetClass() {
	case ebbv1.Class_CLASS_HP:
		if job.GetGpus() == 0 {
			return "hp: it is evicted only if its CPUs or memory are needed to use a node's GPUs"
		}
		return "hp: no job evicts it"
	case ebbv1.Class_CLASS_BUDGETED:
		return "budgeted: protected for " + duration(job.GetMinRuntime())
	case ebbv1.Class_CLASS_SPOT:
		return "spot: guaranteed for " + duration(job.GetGuarantee()) + ", and free if the guarantee is broken"
	default:
		return "unallocated: any other class may evict it at any time"
	}
}

func timeLimit(job *ebbv1.Job, asked *ebbv1.SubmitJobRequest) string {
	switch {
	case job.GetTimeLimit() == nil:
		return "none"
	case asked != nil && asked.GetTimeLimit().AsDuration() == 0:
		return duration(job.GetTimeLimit()) + ", the budget's max_time"
	}
	return duration(job.GetTimeLimit())
}

func estimate(job *ebbv1.Job) string {
	if job.GetEstimate() == nil {
		return ""
	}
	return duration(job.GetEstimate())
}

func whenStopped(job *ebbv1.Job) string {
	after := "requeued after an eviction"
	if job.GetNoRequeue() {
		after = "not " + after
	}
	return fmt.Sprintf("SIG%s, then SIGKILL after %s; %s", job.GetSignal(), duration(job.GetNotice()), after)
}

func where(a *ebbv1.Attempt) string {
	var nodes []string
	for _, worker := range a.GetWorkers() {
		nodes = append(nodes, worker.GetNode())
	}
	nodes = slices.Compact(nodes)
	if len(nodes) > 3 {
		return fmt.Sprintf("%s and %d more", nodes[0], len(nodes)-1)
	}
	return strings.Join(nodes, ",")
}

// Ran says for how long an attempt ran, or has been running.
func Ran(a *ebbv1.Attempt, now time.Time) string {
	if a.GetStartTime() == nil {
		return "-"
	}
	if a.GetEndTime() != nil {
		now = a.GetEndTime().AsTime()
	}
	return roughly(now.Sub(a.GetStartTime().AsTime()))
}

// Charge says what an attempt cost, or why it was free.
func Charge(a *ebbv1.Attempt) string {
	switch {
	case a.GetRefunded() && a.GetChargeMicros() == 0:
		return "free: minimum runtime broken"
	case a.ChargeMicros == nil:
		return "-"
	case a.GetWaiver() != ebbv1.Waiver_WAIVER_UNSPECIFIED:
		return "free: " + Word(a.GetWaiver())
	}
	return amount(a.GetChargeMicros(), a.GetCurrency(), a.GetSamplePrice())
}

// variableNames only counts a whole shell's, which would fill the screen.
func variableNames(names []string) string {
	if len(names) > 12 {
		return fmt.Sprintf("%d; use -o json to list them", len(names))
	}
	return strings.Join(names, ", ")
}

func workload(w *ebbv1.Workload) string {
	if w == nil {
		return ""
	}
	return fmt.Sprintf("%s, in the Kubernetes cluster %s", codec.DecodeWorkload(w), w.GetBridge())
}

// cause names the right by which an attempt was evicted.
func cause(c ebbv1.Cause) string {
	switch c {
	case ebbv1.Cause_CAUSE_RESERVATION: // the API's name for a planned start
		return "planned start"
	case ebbv1.Cause_CAUSE_ADVANCE_RESERVATION:
		return "reservation"
	case ebbv1.Cause_CAUSE_STRANDED_GPUS:
		return "stranded GPUs"
	}
	return Word(c)
}
