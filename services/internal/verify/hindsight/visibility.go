package hindsight

import (
	"fmt"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// visibleJob returns another job if the reader may see it, or else nil. A story gives only the id of a job that is not
// visible, so every detail of another job must come from here.
func (t *teller) visibleJob(id work.JobID) *cluster.Job {
	if j := t.state.Job(id); j != nil && t.sees(j.Spec) {
		return j
	}
	return nil
}

// seesAll reports whether the reader may know what evicting some attempts costs. A cost reveals a job's size.
func (t *teller) seesAll(attempts []work.AttemptID) bool {
	return !slices.ContainsFunc(attempts, func(id work.AttemptID) bool { return t.visibleJob(id.Job) == nil })
}

// followOwner notes when the subject's job belongs to a budget that the reader may not see, and which attempts it has
// there.
func (t *teller) followOwner(e event.Event) {
	if event.JobOf(e) != t.subject.Job {
		return
	}
	switch e := e.(type) {
	case event.JobSubmitted:
		t.enterBudget(e.Spec, "submitted")
	case event.JobUpdated:
		t.enterBudget(e.Spec, "moved")
	case event.AttemptPlaced:
		t.attempts = e.Attempt.Number
		t.hiddenAttempts[e.Attempt] = t.hidden
	}
}

func (t *teller) enterBudget(spec work.Spec, how string) {
	wasHidden := t.hidden
	t.hidden = !t.sees(spec)
	if t.hidden && !wasHidden {
		t.tell(fmt.Sprintf("Job %d was %s to another team's budget. Its time there is left out.", t.subject.Job, how))
	}
}
