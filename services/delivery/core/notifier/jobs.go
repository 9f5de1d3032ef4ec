package notifier

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tidwall/btree"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Job is a job or an array whose user wants emails about it.
type Job struct {
	ID         work.JobID
	Size       int // of an array; 0 for a lone job
	User, Name string
	Choice     *work.Notify   // nil if its user's settings apply
	Seen       work.Occasions // that have happened

	Succeeded, Failed, Cancelled, Evictions int
}

func (j *Job) ended() bool { return j.Succeeded+j.Failed+j.Cancelled >= max(1, j.Size) }

// title names the job at the start of a sentence.
func (j *Job) title() string {
	title := fmt.Sprintf("Job %d", j.ID)
	if j.Size > 0 {
		title = fmt.Sprintf("Array %d", j.ID)
	}
	if j.Name != "" {
		title += " (" + j.Name + ")"
	}
	return title
}

// watchedJobs are those that have not ended, and the latest that have failed, since those may be requeued.
type watchedJobs struct {
	byID   btree.Map[work.JobID, *Job]
	failed []work.JobID // oldest first
}

func (w *watchedJobs) watch(e event.JobSubmitted) {
	w.byID.Set(e.Job, &Job{ID: e.Job, Size: e.Place.Size, User: e.Spec.User, Name: e.Spec.Name, Choice: e.Notify})
}

// find returns the watched job with an id, or the array that it is in, or nil.
func (w *watchedJobs) find(id work.JobID) (found *Job) {
	w.byID.Descend(id, func(_ work.JobID, j *Job) bool {
		if id < j.ID+work.JobID(max(1, j.Size)) {
			found = j
		}
		return false
	})
	return found
}

func (w *watchedJobs) retire(j *Job) {
	if j.Failed == 0 {
		w.byID.Delete(j.ID)
		return
	}
	w.failed = append(w.failed, j.ID)
	if len(w.failed) > cluster.MaxFailures {
		if oldest := w.find(w.failed[0]); oldest != nil && oldest.ended() {
			w.byID.Delete(oldest.ID)
		}
		w.failed = w.failed[1:]
	}
}

// follow raises the email that one of a watched job's events calls for. An array gets at most one of each kind while
// it runs, and one summary when it has ended.
func (n *Notifier) follow(at time.Time, j *Job, e event.Event) {
	tell := func(occasion work.Occasion, news, details string) {
		j.Seen = j.Seen.With(occasion)
		n.raise(at, n.choiceOf(j.User, j.Choice), event.NotificationRaised{
			User: j.User, Occasion: occasion, Job: j.ID, Subject: j.title() + " " + news,
			Text: fmt.Sprintf("%s %s at %s.\n%s\n\nFor details, run: ebb job %d\n", j.title(), news, n.clock(at), details, j.ID),
		})
	}
	repeats := func(occasion work.Occasion) bool { return j.Size > 0 && j.Seen.Has(occasion) }
	switch e := e.(type) {
	case event.JobUpdated:
		if e.Job == j.ID {
			j.Name = e.Spec.Name
		}
	case event.AttemptStarted:
		if !j.Seen.Has(work.OnStart) {
			tell(work.OnStart, "started", "Its class is "+e.Terms.Class.String()+".")
		}
	case event.IdlenessChanged:
		if e.Idleness == work.IdleWarned && !repeats(work.OnIdle) {
			tell(work.OnIdle, "was found idle", "If its GPUs stay idle, it may lose them from "+n.clock(e.Deadline)+".")
		}
	case event.AttemptEnded:
		if e.Outcome.ClustersFault() && e.Ran() {
			j.Evictions++
			if !repeats(work.OnEviction) {
				tell(work.OnEviction, "was evicted", "Reason: "+e.Reason)
			}
		}
	case event.JobReopened:
		j.Failed--
	case event.JobEnded:
		j.count(e.Ending)
		if j.ended() {
			tell(j.summary(e))
			n.jobs.retire(j)
		}
	}
}

func (j *Job) count(ending work.Ending) {
	switch ending {
	case work.JobSucceeded:
		j.Succeeded++
	case work.JobFailed:
		j.Failed++
	case work.JobCancelled:
		j.Cancelled++
	}
}

// summary words the end of a job, or of the last job of an array.
func (j *Job) summary(last event.JobEnded) (occasion work.Occasion, news, details string) {
	occasion, news, details = work.OnEnd, "succeeded", cmp.Or(last.Reason, "it exited with code 0")
	switch {
	case j.Failed > 0:
		occasion, news = work.OnFailure, "failed"
	case j.Cancelled > 0:
		news = "was cancelled"
	}
	if j.Size == 0 {
		return occasion, news, "Reason: " + details
	}
	if j.Succeeded < j.Size {
		news = fmt.Sprintf("ended with %d of %d jobs successful", j.Succeeded, j.Size)
	}
	return occasion, news, fmt.Sprintf("Succeeded: %d\nFailed: %d\nCancelled: %d\nEvictions: %d",
		j.Succeeded, j.Failed, j.Cancelled, j.Evictions)
}
