package console

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

// A page lists so many of a job's latest attempts, and names so many nodes of each.
const maxAttempts, maxNodesNamed = 100, 2

type jobPage struct {
	*ebbv1.Job
	Standing string     // what it is doing, as the rest of a sentence
	Outlook  show.Facts // what it waits for, or what could evict it
	Terms    show.Facts
	Latest   []*ebbv1.Attempt // newest first
	Evicted  *ebbv1.Attempt   // the last that was, or is being
	Members  []*ebbv1.Job     // of an array
	Printed  *printed         // nil if it has never run
	// Unexplained is why the outlook of a waiting job is missing.
	Unexplained *problem
}

func (v *visit) job() (page, error) {
	job, err := v.API.GetJob(v.ctx, &ebbv1.GetJobRequest{Id: v.segment("id")})
	if err != nil {
		return page{}, err
	}
	attempts := job.GetAttempts()
	p := &jobPage{
		Job: job, Standing: standing(job), Outlook: show.Exposure(job, v.Now), Terms: show.Terms(job, nil, v.Now),
		Latest: slices.Clone(attempts[max(0, len(attempts)-maxAttempts):]),
	}
	slices.Reverse(p.Latest)
	if i := slices.IndexFunc(p.Latest, func(a *ebbv1.Attempt) bool { return a.GetEvictionCause() != 0 }); i >= 0 {
		p.Evicted = p.Latest[i]
	}
	if job.GetState() == ebbv1.State_STATE_QUEUED {
		explanation, err := v.API.ExplainJob(v.ctx, &ebbv1.ExplainJobRequest{Id: job.GetId()})
		p.Unexplained = problemOf(err)
		if explanation.GetState() == ebbv1.State_STATE_QUEUED {
			p.Outlook = show.Wait(explanation, v.Now)
		}
	}
	if job.GetArray() != nil {
		p.Members, err = v.members(job)
	} else if len(attempts) > 0 {
		p.Printed, err = v.output(job)
	}
	return page{template: "job", Title: "Job " + job.GetId() + " " + p.Standing, Data: p}, err
}

func standing(job *ebbv1.Job) string {
	switch state := job.GetState(); state {
	case ebbv1.State_STATE_QUEUED:
		return "is waiting"
	case ebbv1.State_STATE_SUCCEEDED, ebbv1.State_STATE_FAILED:
		return "has " + show.Word(state)
	case ebbv1.State_STATE_CANCELLED:
		return "was cancelled"
	default:
		return "is " + show.Word(state)
	}
}

// members returns an array's first jobs. Their numbers are consecutive, and a page token is the number to go down from.
func (v *visit) members(array *ebbv1.Job) ([]*ebbv1.Job, error) {
	size := min(uint64(array.GetArray().GetSize()), listLength)
	listed, err := v.API.ListJobs(v.ctx, &ebbv1.ListJobsRequest{
		ExpandArrays: true, PageSize: int32(size), PageToken: strconv.FormatUint(array.GetNumber()+size-1, 10),
	})
	jobs := slices.DeleteFunc(listed.GetJobs(), func(job *ebbv1.Job) bool {
		return job.GetArrayPlace().GetId() != array.GetNumber()
	})
	slices.Reverse(jobs)
	return jobs, err
}

// Charged sums the attempts that have been rated, exactly. It is empty if none has been.
func (p *jobPage) Charged() string {
	sums, note := map[string]money.Micros{}, ""
	for _, a := range p.GetAttempts() {
		if a.ChargeMicros != nil {
			sums[a.GetCurrency()] = sums[a.GetCurrency()].Plus(money.Micros(a.GetChargeMicros()))
		}
		if a.GetSamplePrice() && a.GetChargeMicros() != 0 {
			note = " (sample price)"
		}
	}
	var texts []string
	for _, currency := range slices.Sorted(maps.Keys(sums)) {
		texts = append(texts, sums[currency].String()+" "+currency)
	}
	return strings.Join(texts, " + ") + note
}

// A whereabouts is the first nodes of an attempt, and how many more it has.
type whereabouts struct {
	Nodes []string
	More  int
}

func whereIs(a *ebbv1.Attempt, most int) whereabouts {
	nodes := slices.Compact(codec.Each(a.GetWorkers(), (*ebbv1.Worker).GetNode))
	named := min(len(nodes), most)
	return whereabouts{nodes[:named], len(nodes) - named}
}

func (*jobPage) Where(a *ebbv1.Attempt) whereabouts { return whereIs(a, maxNodesNamed) }

// causes say by what right an attempt was evicted.
var causes = map[ebbv1.Cause]string{
	ebbv1.Cause_CAUSE_CLASS:          "That job is of a higher class.",
	ebbv1.Cause_CAUSE_FAIR_SHARE:     "That job's team has used less of its fair share.",
	ebbv1.Cause_CAUSE_DEBUG:          "That is a debug job, which goes first.",
	ebbv1.Cause_CAUSE_RESERVATION:    "That job had a planned start on the node.",
	ebbv1.Cause_CAUSE_DRAIN:          "Its node was being drained.",
	ebbv1.Cause_CAUSE_SPENDING_LIMIT: "Continuing to run would have exceeded a spending limit.",

	ebbv1.Cause_CAUSE_ADVANCE_RESERVATION: "Its GPUs were reserved.",
	ebbv1.Cause_CAUSE_IDLE:                "It had left its GPUs idle, and had lost its protection.",
	ebbv1.Cause_CAUSE_STRANDED_GPUS:       "It had no GPU, and its CPUs or memory were needed to use the node's GPUs.",
	ebbv1.Cause_CAUSE_RESIZE:              "It was restarted with more workers.",
}

func (p *jobPage) Cause() string { return causes[p.Evicted.GetEvictionCause()] }

// EventsURL spares the search of the log the time since the job ended.
func (p *jobPage) EventsURL() string {
	query := url.Values{"job": {p.GetId()}, "topic": {"all"}}
	if p.GetEndTime() != nil {
		query.Set("until", p.GetEndTime().AsTime().AddDate(0, 0, 1).Format(time.DateOnly))
	}
	return root + "events?" + query.Encode()
}

func (v *visit) cancel() (page, error) {
	_, err := v.API.CancelJob(v.ctx, &ebbv1.CancelJobRequest{Id: v.segment("id")})
	return done, err
}

// story is still, since each telling folds the whole log.
func (v *visit) story() (page, error) {
	story, err := v.API.GetStory(v.ctx, &ebbv1.GetStoryRequest{Id: v.segment("id")})
	return page{template: "story", Title: "The story of job " + v.segment("id"), Still: true, Data: story}, err
}
