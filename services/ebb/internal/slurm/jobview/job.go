// Package jobview looks up Ebb's jobs through the API, and presents them as Slurm would.
package jobview

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/input/slurm/hostlist"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

// A Job is one run of a job, or its wait for the next run. It may also stand for several waiting tasks of an array.
type Job struct {
	Source *ebbv1.Job
	Number uint64 // the id without an index
	// Tasks is the index in an array, or several indexes such as 3-4%2. It is empty outside an array.
	Tasks string
	// Folded says that the id has Tasks in brackets.
	Folded     bool
	ArrayLimit int

	User, Partition, Account, QOS string

	State    State
	Reason   string
	Exit     Exit
	Restarts int
	// Each of these is zero until it has happened. After a requeue, Submit is the time of the requeue.
	Submit, Start, End time.Time
	Elapsed            time.Duration

	Nodes []string
	// Size is what it has or had, or else what it asks for. FirstNode is the part where its script runs.
	Size, FirstNode Size
}

// A Site is what it takes to show a job besides the job itself.
type Site struct {
	Now time.Time
	// Caller is the user of the token, and Login is the Unix account that runs the command.
	Caller, Login string
	// Partitions places the jobs that name none.
	Partitions []*ebbv1.Partition
}

// Current returns a job as it is now.
func (s Site) Current(job *ebbv1.Job) Job {
	runs := s.Runs(job)
	return runs[len(runs)-1]
}

// Runs returns each of a job's attempts, oldest first, and then its wait if it has waited since the last one.
func (s Site) Runs(job *ebbv1.Job) (runs []Job) {
	next := Job{
		Source: job, Number: job.GetNumber(), User: s.unixName(job), Reason: noReason,
		Partition: s.partition(job), Account: cmp.Or(job.GetSlurm().GetAccount(), job.GetBudget()),
		QOS:    cmp.Or(job.GetSlurm().GetQos(), show.Word(job.GetClass())),
		Submit: second(job.GetSubmitTime()), Size: Requested(job),
	}
	if place := job.GetArrayPlace(); place != nil {
		next.Tasks = strconv.Itoa(int(place.GetIndex()))
	}
	for _, a := range job.GetAttempts() {
		run := s.run(next, a)
		runs, next.Submit, next.Restarts = append(runs, run), run.End, int(a.GetNumber())
	}
	switch state := job.GetState(); {
	case state == ebbv1.State_STATE_QUEUED:
		next.State, next.Reason = Pending, waitReason(job, s.Now)
	case state == ebbv1.State_STATE_CANCELLED && (len(runs) == 0 || runs[len(runs)-1].State != Cancelled):
		next.State, next.End = Cancelled, second(job.GetEndTime())
	case len(runs) > 0:
		return runs
	case state == ebbv1.State_STATE_FAILED && job.ExitCode == nil:
		next.State, next.Reason, next.End = Cancelled, "DependencyNeverSatisfied", second(job.GetEndTime())
	default: // its attempts were under a budget that the caller may not see
		next.End, next.Exit = second(job.GetEndTime()), exitOf(job.GetExitCode())
		next.State = cmp.Or(map[ebbv1.State]State{
			ebbv1.State_STATE_SUCCEEDED: Completed, ebbv1.State_STATE_FAILED: Failed,
		}[state], Running)
	}
	return append(runs, next)
}

func (s Site) run(j Job, a *ebbv1.Attempt) Job {
	j.Start = second(cmp.Or(a.GetStartTime(), a.GetPlaceTime()))
	j.Nodes, j.Size, j.FirstNode = allocated(a)
	switch {
	case a.GetOutcome() != ebbv1.Outcome_OUTCOME_UNSPECIFIED:
		j.State, j.Reason = outcome(a)
		j.End, j.Exit = unit.Later(j.Start, second(a.GetEndTime())), exitOf(a.GetExitCode())
		j.Elapsed = j.End.Sub(j.Start)
	case j.Source.GetState() == ebbv1.State_STATE_STOPPING:
		j.State, j.Elapsed = Completing, max(0, s.Now.Sub(j.Start))
	default:
		j.State, j.Elapsed = Running, max(0, s.Now.Sub(j.Start))
	}
	return j
}

func second(t *timestamppb.Timestamp) time.Time { return codec.DecodeTime(t).Truncate(time.Second) }

// unixName shows the caller's own jobs under the name that the caller would look for.
func (s Site) unixName(job *ebbv1.Job) string {
	if job.GetUser() == s.Caller {
		return cmp.Or(job.GetUnixUser(), s.Login, s.Caller)
	}
	return cmp.Or(job.GetUnixUser(), job.GetUser())
}

// partition is the job's own. For a job without one, it is one that has its node, and if possible the default.
func (s Site) partition(job *ebbv1.Job) (name string) {
	if own := job.GetSlurm().GetPartition(); own != "" {
		return own
	}
	var node string
	for _, a := range job.GetAttempts() {
		if workers := a.GetWorkers(); len(workers) > 0 {
			node = workers[0].GetNode()
		}
	}
	for _, p := range s.Partitions {
		if (name == "" || p.GetIsDefault()) && (node == "" || slices.Contains(p.GetNodes(), node)) {
			name = p.GetName()
		}
	}
	return cmp.Or(name, Null)
}

// ID returns 17, 11_3 or 11_[3-4%2].
func (j Job) ID() string {
	if j.Folded {
		return fmt.Sprintf("%d_[%s]", j.ArrayID(), j.Tasks)
	}
	return j.Source.GetId()
}

// ArrayID returns the id of the job's array, or its own if it is in none.
func (j Job) ArrayID() uint64 { return cmp.Or(j.Source.GetArrayPlace().GetId(), j.Source.GetNumber()) }

// NodeList returns its nodes in the short form.
func (j Job) NodeList() string { return hostlist.Compress(j.Nodes) }

// Held reports whether it waits to be released.
func (j Job) Held() bool { return j.Reason == heldByUser || j.Reason == heldByAdmin }

// Eligible returns when nothing but its turn kept it from starting, as far as Ebb knows. It is zero if something does.
func (j Job) Eligible() time.Time {
	if j.Held() || j.Reason == dependencyReason || j.Reason == arrayLimitReason {
		return time.Time{}
	}
	return unit.Later(j.Submit, second(j.Source.GetBeginTime()))
}

// Waited returns how long it waited to start, or has waited so far.
func (j Job) Waited(now time.Time) time.Duration {
	return max(0, cmp.Or(j.Start, j.End, now).Sub(j.Submit))
}

// CancelledBy returns the user who cancelled it, or the empty name.
func (j Job) CancelledBy() string {
	if actor, found := strings.CutPrefix(j.Source.GetReason(), "cancelled by "); found && j.State == Cancelled {
		return actor
	}
	return ""
}
