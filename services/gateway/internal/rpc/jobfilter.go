package rpc

import (
	"slices"
	"strings"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

// A jobFilter is what a request for a list asks of each job. The caller's rights are another matter.
type jobFilter struct {
	*ebbv1.ListJobsRequest
	caller string
	named  []work.JobID // the jobs that its ids stand for, in rising order
}

func (f jobFilter) passesAll() bool {
	return len(f.GetStates())+len(f.GetUsers())+len(f.GetClasses())+len(f.GetIds()) == 0 &&
		f.GetBudget()+f.GetName()+f.GetSearch()+f.GetNode() == "" && f.GetSinceTime() == nil
}

func (f jobFilter) query(c authz.Caller) view.JobQuery {
	q := view.JobQuery{Caller: c, Summary: f.passesSummary, OnePerArray: !f.GetExpandArrays()}
	if f.GetSearch()+f.GetNode() != "" || len(f.GetIds()) > 0 || f.GetSinceTime() != nil {
		q.Details = f.passesDetails
	}
	return q
}

func (f jobFilter) passes(job *ebbv1.Job) bool {
	return f.passesDetails(job) && f.passesSummary(view.JobSummary{
		Name: job.GetName(), User: job.GetUser(), Budget: job.GetBudget(), State: job.GetState(), Class: job.GetClass(),
	})
}

func (f jobFilter) passesSummary(job view.JobSummary) bool {
	return noneOrOneOf(f.GetStates(), job.State) && noneOrOneOf(f.GetClasses(), job.Class) &&
		(noneOrOneOf(f.GetUsers(), job.User) || job.User == f.caller && slices.Contains(f.GetUsers(), "me")) &&
		(f.GetBudget() == "" || strings.HasPrefix(job.Budget+"/", strings.TrimSuffix(f.GetBudget(), "/")+"/")) &&
		(f.GetName() == "" || fitsPattern(job.Name, f.GetName()))
}

func (f jobFilter) passesDetails(job *ebbv1.Job) bool {
	return (f.GetSearch() == "" || strings.Contains(strings.ToLower(show.Title(job)), strings.ToLower(f.GetSearch()))) &&
		(f.GetNode() == "" || lastRanOn(job, f.GetNode())) &&
		(len(f.GetIds()) == 0 || f.names(job)) &&
		(job.GetEndTime() == nil || !job.GetEndTime().AsTime().Before(f.GetSinceTime().AsTime()))
}

func (f jobFilter) names(job *ebbv1.Job) bool {
	_, found := slices.BinarySearch(f.named, numberOf(job))
	return found
}

func noneOrOneOf[T comparable](wanted []T, value T) bool {
	return len(wanted) == 0 || slices.Contains(wanted, value)
}

// fitsPattern differs from path.Match in that * crosses slashes, and nothing else is special.
func fitsPattern(text, pattern string) bool {
	parts := strings.Split(pattern, "*")
	rest, fits := strings.CutPrefix(text, parts[0])
	if len(parts) == 1 {
		return text == pattern
	}
	for _, part := range parts[1 : len(parts)-1] {
		if !fits {
			break
		}
		_, rest, fits = strings.Cut(rest, part)
	}
	return fits && strings.HasSuffix(rest, parts[len(parts)-1])
}

func lastRanOn(job *ebbv1.Job, node string) bool {
	attempts := job.GetAttempts()
	return len(attempts) > 0 &&
		slices.ContainsFunc(attempts[len(attempts)-1].GetWorkers(), func(w *ebbv1.Worker) bool {
			return w.GetNode() == node
		})
}
