package show

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

func listedID(job *ebbv1.Job) string {
	if a := job.GetArray(); a != nil {
		return fmt.Sprintf("%s_[%s]", job.GetId(), shorten(a.GetIndexes(), 16))
	}
	return job.GetId()
}

func attempts(job *ebbv1.Job) string {
	if job.GetArray() != nil {
		return "-"
	}
	return strconv.Itoa(len(job.GetAttempts()))
}

// reason begins, for an array, with how many of its jobs are in each state.
func reason(job *ebbv1.Job) string {
	counts := strings.Join(codec.Each(job.GetArray().GetCounts(), func(c *ebbv1.StateCount) string {
		return fmt.Sprint(c.GetJobs(), " ", Word(c.GetState()))
	}), ", ")
	if counts != "" && job.GetReason() != "" {
		counts += "; "
	}
	return counts + job.GetReason()
}

func array(job *ebbv1.Job) string {
	switch a, place := job.GetArray(), job.GetArrayPlace(); {
	case place != nil:
		return fmt.Sprintf("one of the %d jobs of array %d; events and charges call it job %d",
			place.GetSize(), place.GetId(), job.GetNumber())
	case a == nil:
		return ""
	case a.GetLimit() > 0:
		return fmt.Sprintf("%d jobs (%s), %d at once", a.GetSize(), a.GetIndexes(), a.GetLimit())
	default:
		return fmt.Sprintf("%d jobs (%s)", a.GetSize(), a.GetIndexes())
	}
}

func dependencies(job *ebbv1.Job) string {
	return strings.Join(codec.Each(job.GetDependencies(), dependency), ", ")
}

// dependency says how one stands.
func dependency(d *ebbv1.Dependency) string {
	condition := cmp.Or(d.GetCondition(), ebbv1.Condition_CONDITION_SUCCEEDED)
	switch d.GetFulfilment() {
	case ebbv1.Fulfilment_FULFILMENT_MET:
		return d.GetJobId() + " has " + Word(condition)
	case ebbv1.Fulfilment_FULFILMENT_IMPOSSIBLE:
		return d.GetJobId() + " did not " + work.Milestone(condition).Verb()
	default:
		return d.GetJobId() + " must " + work.Milestone(condition).Verb() + " first"
	}
}

func retries(job *ebbv1.Job) string {
	if job.GetRetries() == 0 {
		return ""
	}
	return fmt.Sprintf("%d of %d left; the delay starts at %s and doubles each time",
		job.GetRetriesLeft(), job.GetRetries(), duration(job.GetRetryBackoff()))
}

func ofSweep(e event.Event) string {
	switch e := e.(type) {
	case event.JobDeferred, event.JobAdmitted:
		return fmt.Sprintf("job %d", event.JobOf(e))
	case event.JobPaused:
		return fmt.Sprintf("job %d: held by %s", e.Job, e.Actor)
	case event.JobResumed:
		return fmt.Sprintf("job %d: released by %s", e.Job, e.Actor)
	case event.JobUpdated:
		return fmt.Sprintf("job %d: %s, %s, by %s",
			e.Job, e.Spec.Class, shapeGPUs(e.Spec.Shape), e.Actor)
	case event.DependenciesSet:
		needs := strings.Join(codec.Each(e.Dependencies, work.Dependency.String), ", ")
		return fmt.Sprintf("job %d: needs %s, by %s", e.Job, shorten(cmp.Or(needs, "nothing"), 80), e.Actor)
	case event.ArrayLimitSet:
		return fmt.Sprintf("array %d: %d, by %s", e.Job, e.Limit, e.Actor)
	}
	return ""
}
