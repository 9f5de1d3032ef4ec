package hindsight

import (
	"cmp"
	"fmt"

	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// findInArray turns a subject's index into its job, and reports whether the job is known yet.
func (t *teller) findInArray(e event.Event) bool {
	if s, ok := e.(event.JobSubmitted); ok && t.subject.Index != nil && s.Place.ID == t.subject.Job &&
		s.Place.Index == *t.subject.Index {
		t.subject.Job, t.subject.Index = s.Job, nil
	}
	return t.subject.Index == nil
}

func (t *teller) tellSubmission(e event.JobSubmitted) {
	place := ""
	if array := t.state.Batches.ByID(e.Place.ID); array != nil {
		e.Spec, e.Dependencies = array.Spec, array.Awaits
	}
	if e.Place.ID != 0 {
		place = fmt.Sprintf("It is %s, one of an array of %d.", e.Place.Name(e.Job), e.Place.Size)
	}
	t.tell(t.submission(e), place, needs(e.Dependencies))
}

// noteBatch tells what befalls all the jobs of the subject's submission.
func (t *teller) noteBatch(e event.Event) {
	j := t.state.Job(t.subject.Job)
	if j == nil || t.subject.Attempt != 0 || event.JobOf(e) != cmp.Or(j.Place.ID, j.ID) {
		return
	}
	switch e := e.(type) {
	case event.DependenciesSet:
		t.tell(fmt.Sprintf("Its dependencies were changed by %s.", e.Actor), needs(e.Dependencies))
	case event.ArrayLimitSet:
		t.tell(fmt.Sprintf("The limit of its array was set to %d by %s.", e.Limit, e.Actor))
	}
}

func needs(dependencies []work.Dependency) string {
	if len(dependencies) == 0 {
		return ""
	}
	return "It needs " + list(codec.Each(dependencies, work.Dependency.String)) + "."
}

func retry(j *cluster.Job, e event.JobBackedOff) string {
	if !e.Retry {
		return ""
	}
	return fmt.Sprintf("The delay came before retry %d of %d.", j.Retried+1, j.Retry.Times)
}
