package console

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

const (
	listLength = 100
	// maxShortPages is how many of the API's pages may go into one of the console's.
	maxShortPages = 5
)

// A jobList is one page of the jobs in some states.
type jobList struct {
	Heading, Empty string
	states         []ebbv1.State
	Jobs           []*ebbv1.Job
	NextPage       string
	older          bool // it is not the first page
}

// Count says how many jobs there are, as far as one page can tell.
func (l *jobList) Count() string {
	n := 0
	for _, job := range l.Jobs {
		if job.GetArray() == nil {
			n++
		}
		for _, c := range job.GetArray().GetCounts() {
			if slices.Contains(l.states, c.GetState()) {
				n += int(c.GetJobs())
			}
		}
	}
	switch {
	case l.older:
		return counted(n, "older job", "older jobs")
	case l.NextPage != "":
		return count(n) + "+ jobs"
	}
	return counted(n, "job", "jobs")
}

type jobsPage struct {
	Views                   []choice
	Waiting, Running, Ended *jobList // nil unless it is shown
	Lists                   []*jobList
	Filtered                bool
}

func (v *visit) jobs() (page, error) {
	view, links, err := choose(v, "state", []string{"active", "waiting", "running", "ended"}, itself)
	if err != nil {
		return page{}, err
	}
	p := &jobsPage{Views: links}
	if view == "active" || view == "waiting" {
		p.Waiting = &jobList{
			Heading: "waiting", Empty: "No jobs are waiting.", states: []ebbv1.State{ebbv1.State_STATE_QUEUED},
		}
		p.Lists = append(p.Lists, p.Waiting)
	}
	if view == "active" || view == "running" {
		p.Running = &jobList{
			Heading: "running", Empty: "No jobs are running.",
			states: []ebbv1.State{ebbv1.State_STATE_STARTING, ebbv1.State_STATE_RUNNING, ebbv1.State_STATE_STOPPING},
		}
		p.Lists = append(p.Lists, p.Running)
	}
	if view == "ended" {
		p.Ended = &jobList{
			Heading: "ended", Empty: "No jobs were found.",
			states: []ebbv1.State{ebbv1.State_STATE_SUCCEEDED, ebbv1.State_STATE_FAILED, ebbv1.State_STATE_CANCELLED},
		}
		p.Lists = append(p.Lists, p.Ended)
	}
	filter := &ebbv1.ListJobsRequest{
		Budget: v.Given("budget"), Node: v.Given("node"), Users: strings.Fields(v.Given("user")),
		Search: v.Given("find"),
	}
	p.Filtered = proto.Size(filter) > 0
	for _, list := range p.Lists {
		if err := v.fill(list, proto.CloneOf(filter)); err != nil {
			return page{}, err
		}
	}
	// Digits are an id, unless they are some job's whole name.
	if id := v.Given("find"); id != "" && strings.Trim(id, "0123456789_") == "" && !p.hasJobNamed(id) {
		return page{redirect: root + "jobs/" + url.PathEscape(id)}, nil
	}
	return page{template: "jobs", Title: "Jobs", Data: p}, nil
}

func (p *jobsPage) hasJobNamed(name string) bool {
	return slices.ContainsFunc(p.Lists, func(l *jobList) bool {
		return slices.ContainsFunc(l.Jobs, func(job *ebbv1.Job) bool { return job.GetName() == name })
	})
}

func (v *visit) fill(list *jobList, request *ebbv1.ListJobsRequest) error {
	request.States, request.PageSize, request.PageToken = list.states, listLength, v.Given("page")
	list.older = request.GetPageToken() != ""
	for range maxShortPages {
		listed, err := v.API.ListJobs(v.ctx, request)
		if err != nil {
			return err
		}
		list.Jobs, request.PageToken = append(list.Jobs, listed.GetJobs()...), listed.GetNextPageToken()
		if request.GetPageToken() == "" {
			return nil
		}
		if len(list.Jobs) >= listLength/2 {
			break
		}
	}
	list.NextPage = v.With("state", list.Heading) + "&page=" + url.QueryEscape(request.GetPageToken())
	return nil
}

// A listing is what a table of jobs is drawn from.
type listing struct {
	Jobs []*ebbv1.Job
	Now  time.Time
}

func (v *visit) Listing(jobs []*ebbv1.Job) listing { return listing{jobs, v.Now} }

// lastPlace says where a job's latest attempt is, or was.
func lastPlace(job *ebbv1.Job) string {
	attempts := job.GetAttempts()
	if len(attempts) == 0 {
		return ""
	}
	place := whereIs(attempts[len(attempts)-1], 1)
	if place.More > 0 {
		return fmt.Sprintf("on %s and %d more", place.Nodes[0], place.More)
	}
	return "on " + strings.Join(place.Nodes, "")
}
