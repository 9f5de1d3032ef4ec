package hindsight

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

const maxEpisodes = 10_000

// Story tells what happened to a subject. Of another job that its reader does not see, it gives only the id. It also
// leaves out any time that the subject's job spent in a budget that the reader does not see.
func Story(log codec.Commits, subject Subject, sees func(work.Spec) bool) (*ebbv1.Story, error) {
	t := &teller{subject: subject, sees: sees, state: cluster.New(), story: &ebbv1.Story{Id: subject.String()}}
	t.hiddenAttempts = map[work.AttemptID]bool{}
	t.bill = bill{drafts: map[invoice.Key][]rating.PostingID{}, closed: map[invoice.Number]bool{}}
	for commit, err := range log {
		if err != nil {
			return nil, err
		}
		t.commit = commit
		for _, e := range commit.Events {
			t.note(e)
			if err := t.state.Apply(commit.Time, e); err != nil {
				return nil, fmt.Errorf("commit %d: %w", commit.Position, err)
			}
		}
	}
	switch {
	case len(t.story.GetEpisodes()) == 0:
		return nil, refusal.NotFound.Errorf("there is no job %s", subject.job())
	case subject.Attempt > t.attempts:
		return nil, refusal.NotFound.Errorf("there is no attempt %d.%d: job %[1]d has had %[3]d",
			subject.Job, subject.Attempt, t.attempts)
	case t.hiddenAttempts[work.AttemptID{Job: t.subject.Job, Number: subject.Attempt}]:
		return nil, refusal.Denied.Errorf("attempt %s.%d ran under another team's budget",
			subject.job(), subject.Attempt)
	case subject.Charge > t.bill.parts:
		return nil, refusal.NotFound.Errorf("there is no charge %s: attempt %d.%d has %d",
			subject, subject.Job, subject.Attempt, t.bill.parts)
	}
	return t.story, nil
}

// A teller is shown each event with the cluster as it stood just before.
type teller struct {
	subject Subject
	sees    func(work.Spec) bool
	state   *cluster.State
	commit  event.Commit

	hidden         bool // the job is now in a budget that the reader does not see
	hiddenAttempts map[work.AttemptID]bool

	attempts int
	bill     bill
	story    *ebbv1.Story
}

func (t *teller) tell(sentences ...string) {
	if len(t.story.GetEpisodes()) == maxEpisodes {
		t.story.OmittedEpisodes++
		return
	}
	t.story.Episodes = append(t.story.Episodes, &ebbv1.Episode{
		Position: t.commit.Position, Time: codec.EncodeTime(t.commit.Time),
		Sentences: slices.DeleteFunc(sentences, func(s string) bool { return s == "" }),
	})
}

func (t *teller) note(e event.Event) {
	if !t.findInArray(e) {
		return
	}
	t.followOwner(e)
	t.noteBilling(e)
	if t.hidden {
		return
	}
	t.noteBatch(e)
	if event.JobOf(e) != t.subject.Job {
		return
	}
	if submitted, ok := e.(event.JobSubmitted); ok {
		t.tellSubmission(submitted)
	}
	if reopened, ok := e.(event.JobReopened); ok && t.subject.Attempt == 0 {
		t.tell(fmt.Sprintf("Job %d was requeued by %s, to run again.", reopened.Job, reopened.Actor))
	}
	j := t.state.Job(t.subject.Job)
	if j == nil {
		return
	}
	attempt := event.AttemptOf(e)
	switch {
	case attempt.Job != 0:
		if t.subject.covers(attempt) {
			t.noteAttempt(j, e)
		}
	case t.subject.Charge == 0 && t.subject.covers(presentAttempt(j, e)):
		t.noteJob(j, e)
	}
}

// presentAttempt returns the attempt that a job's event belongs with: the one that it has, that it
// ended with, or that it waits for.
func presentAttempt(j *cluster.Job, e event.Event) work.AttemptID {
	if _, ended := e.(event.JobEnded); j.Attempt != nil || (ended && !j.Queued()) {
		return work.AttemptID{Job: j.ID, Number: j.Attempts}
	}
	return work.AttemptID{Job: j.ID, Number: j.Attempts + 1}
}

func terms(spec work.Spec) string {
	size := spec.GPUs().WithUnit()
	switch {
	case spec.Elastic():
		size = fmt.Sprintf("%d to %d workers of %s", spec.Workers, spec.MaxWorkers, spec.Worker.GPUs.WithUnit())
	case spec.Smaller.Workers > 0:
		size = fmt.Sprintf("%d workers with %s in all", spec.Workers, size)
	case spec.Workers > 1:
		size = fmt.Sprintf("%d workers of %s", spec.Workers, spec.Worker.GPUs.WithUnit())
	}
	terms := []string{spec.Class.String(), size}
	switch spec.Class {
	case work.Spot:
		terms = append(terms, "a guarantee of "+span(spec.Protection))
	case work.Budgeted:
		terms = append(terms, "a minimum runtime of "+span(spec.Protection))
	}
	if spec.TimeLimit > 0 {
		terms = append(terms, "a time limit of "+span(spec.TimeLimit))
	}
	if spec.Reservation != "" {
		terms = append(terms, "in reservation "+string(spec.Reservation))
	}
	return strings.Join(terms, ", ")
}

func (t *teller) submission(e event.JobSubmitted) string {
	return fmt.Sprintf("Job %d%s was submitted by %s to budget %s: %s.",
		e.Job, called(e.Spec.Name), e.Spec.User, t.path(e.Spec.Budget), terms(e.Spec))
}

func (t *teller) noteJob(j *cluster.Job, e event.Event) {
	switch e := e.(type) {
	case event.JobCancelRequested:
		t.tell(fmt.Sprintf("It was cancelled by %s.", e.Actor))
	case event.JobRequeueRequested:
		t.tell(fmt.Sprintf("%s asked for it to be requeued.", e.Actor))
	case event.JobBackedOff:
		t.tell(fmt.Sprintf("It was kept out of the queue for %s.", span(e.Until.Sub(t.commit.Time))), retry(j, e))
	case event.JobDeferred:
		t.tell("It was kept out of the queue.")
	case event.JobAdmitted:
		t.tell("It became eligible to run, and joined the queue.")
	case event.JobPaused:
		t.tell(fmt.Sprintf("It was held by %s.", e.Actor))
	case event.JobResumed:
		t.tell(fmt.Sprintf("It was released by %s.", e.Actor))
	case event.JobUpdated:
		t.tell(fmt.Sprintf("It was changed by %s, and is now%s of budget %s, with priority %d: %s.",
			e.Actor, called(e.Spec.Name), t.path(e.Spec.Budget), e.Spec.Priority, terms(e.Spec)))
	case event.JobRequeued:
		t.tell("It went back into the queue.")
	case event.StartPlanned:
		certainty := "at the latest"
		if e.Estimated {
			certainty = "according to estimates"
		}
		t.tell(fmt.Sprintf("Room was kept for it on %s, due in %s %s.",
			list(names(event.NodesOf(e))), span(e.DueAt.Sub(t.commit.Time)), certainty))
	case event.PlannedStartDropped:
		t.tell(because("Its planned start was dropped", e.Reason))
	case event.EvictionDeferred:
		t.tell(fmt.Sprintf("It could have evicted spot jobs, but waited up to %s for running jobs to end.",
			span(e.Until.Sub(t.commit.Time))))
	case event.HoldPlaced:
		t.tell(t.hold(e)...)
	case event.HoldReleased:
		t.tell(because("Its hold was released", e.Reason))
	case event.JobEnded:
		ending := map[work.Ending]string{
			work.JobSucceeded: "succeeded", work.JobFailed: "failed", work.JobCancelled: "ended",
		}[e.Ending]
		t.tell(because(fmt.Sprintf("Job %d %s", j.ID, ending), e.Reason))
	}
}

func (t *teller) noteAttempt(j *cluster.Job, e event.Event) {
	switch e := e.(type) {
	case event.AttemptPlaced:
		t.tell(fmt.Sprintf("Attempt %s was placed on %s, after a wait of %s.",
			e.Attempt, list(names(event.NodesOf(e))), span(t.commit.Time.Sub(j.WaitingSince))),
			asDebug(e.Debug), shortened(j, e.MinRuntime), basis(e.Basis), t.admission(j, e.Slots))
	case event.AttemptStarted:
		t.tell(fmt.Sprintf("Attempt %s started.", e.Attempt))
	case event.AttemptBeganWork:
		t.tell(fmt.Sprintf("Attempt %s reported that it was working, %s after its start.", e.Attempt, span(e.Restart)))
	case event.AttemptInterrupted:
		what := "was frozen for %s, because its node could not reach the control plane"
		if e.ClockJumped {
			what = "was running when the cluster's clock jumped by %s"
		}
		t.tell(fmt.Sprintf("Attempt %s "+what+". That time is not charged.", e.Attempt, span(e.Duration)))
	case event.FailureQuestioned:
		t.tell(fmt.Sprintf(
			"Attempt %s failed right after starting, so the job waited to see whether node %s was the cause.",
			e.Attempt, e.Node))
	case event.FailureExcused:
		t.tell(fmt.Sprintf(
			"The failure of attempt %s was not counted, because other jobs also failed right after starting on %s.",
			e.Attempt, e.Node), "The job was to be tried on another node.")
	case event.NoticeShortened:
		t.tell(fmt.Sprintf("The notice of attempt %s was cut short by %s.",
			e.Attempt, cmp.Or(e.Actor, "the deadline of a drain")))
	case event.IdlenessChanged:
		t.tell(fmt.Sprintf(idleness[e.Idleness], e.Attempt))
	case event.AttemptEvicted:
		t.tell(t.eviction(j, e)...)
	case event.AttemptStopOrdered:
		t.tell(because(fmt.Sprintf("Attempt %s was told to stop", e.Attempt), e.Reason))
	case event.AttemptEnded:
		ran := "without having run"
		if e.Ran() {
			ran = "after " + span(e.EndedAt.Sub(e.StartedAt))
		}
		t.tell(because(fmt.Sprintf("Attempt %s ended %s", e.Attempt, ran), cmp.Or(e.Reason, "it "+e.Outcome.String())),
			reportedLoss(j, e))
	}
}

var idleness = map[work.Idleness]string{
	work.Busy:            "Attempt %s used its GPUs again.",
	work.IdleWarned:      "Attempt %s had left its GPUs idle, and was warned that it would lose its protection.",
	work.IdleUnprotected: "Attempt %s still left its GPUs idle, and lost its protection.",
}

func shortened(j *cluster.Job, minRuntime time.Duration) string {
	if minRuntime == 0 || minRuntime >= j.RequestedProtection() {
		return ""
	}
	return fmt.Sprintf("It was given a minimum runtime of only %s.", span(minRuntime))
}

// admission gives the quota that a spot job was let in under.
func (t *teller) admission(j *cluster.Job, slots []work.Slot) string {
	pool := t.poolOf(slots)
	if j.Class != work.Spot || pool == nil || pool.Quota.Revision == 0 {
		return ""
	}
	allowance := pool.Quota.Allowance(j.Guarantee())
	if len(allowance.Steps) == 0 {
		return fmt.Sprintf("The spot quota had a limit of %s in pool %s.", allowance.Limit.WithUnit(), pool.Name)
	}
	headroom, _ := pool.Quota.Headroom(t.commit.Time, j.WaitingSince, j.Guarantee(), pool.Capacity)
	return fmt.Sprintf("For this guarantee and waiting time, the spot quota had a headroom of %s of the %s in pool %s.",
		headroom, pool.Capacity.WithUnit(), pool.Name)
}

func (t *teller) poolOf(slots []work.Slot) *cluster.Pool {
	if len(slots) == 0 || t.state.Node(slots[0].Node) == nil {
		return nil
	}
	return t.state.Pool(t.state.Node(slots[0].Node).Pool)
}

func (t *teller) path(id work.BudgetID) string {
	if b := t.state.Budgets.ByID(id); b != nil {
		return b.Path
	}
	return fmt.Sprint("number ", id)
}

func basis(b event.Basis) string {
	used, note := []string{fmt.Sprint("config revision ", b.Config)}, ""
	if b.Quota == 0 {
		note = " No spot quota had been published yet."
	} else {
		used = append(used, fmt.Sprint("quota revision ", b.Quota))
	}
	if b.CostModel == 0 {
		used = append(used, "the cost model from the config")
	} else {
		used = append(used, fmt.Sprint("cost model revision ", b.CostModel))
	}
	return "This decision used " + list(used) + "." + note
}

func asDebug(debug bool) string {
	if debug {
		return "It went first, as a debug job."
	}
	return ""
}

func because(what, reason string) string {
	if reason == "" {
		return what + "."
	}
	return what + ": " + reason + "."
}

func called(name string) string {
	if name == "" {
		return ""
	}
	return fmt.Sprintf(" %q", name)
}

func span(d time.Duration) string {
	if d < 10*time.Second {
		return unit.FormatDuration(max(0, d).Round(10 * time.Millisecond))
	}
	return unit.FormatDuration(d.Round(time.Second))
}

const maxListed = 20

func list(items []string) string {
	if len(items) > maxListed {
		items = append(items[:maxListed:maxListed], fmt.Sprint(len(items)-maxListed, " more"))
	}
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " and " + items[last]
	}
	return strings.Join(items, "")
}
