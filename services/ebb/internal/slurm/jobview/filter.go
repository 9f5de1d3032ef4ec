package jobview

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Filter chooses jobs. A job must pass each list that is not empty, and any item of a list will do.
type Filter struct {
	// IDs is applied by the cluster, and so not by Passes.
	IDs []work.JobName
	// Mine adds the caller to Users.
	Mine bool
	// Users are Unix names, Unix user ids or the names of Ebb's users.
	Users                                   []string
	Names, Partitions, Accounts, QOS, Nodes []string
}

// Passes reports whether a job is wanted.
func (f Filter) Passes(j Job, s Site) bool {
	return f.passesUser(j, s) && anyOf(f.Names, j.Source.GetName()) && anyOf(f.QOS, j.QOS) &&
		anyOf(f.Partitions, strings.Split(j.Partition, ",")...) &&
		anyOf(f.Accounts, j.Account, j.Source.GetBudget()) && anyOf(f.Nodes, j.Nodes...)
}

func (f Filter) passesUser(j Job, s Site) bool {
	own := j.Source.GetUser() == s.Caller
	return (len(f.Users) == 0 && !f.Mine) || (f.Mine && own) || slices.ContainsFunc(f.Users, func(name string) bool {
		if s.meansCaller(name) { // even if the jobs of other users run under the same account
			return own
		}
		return name == j.User || name == j.Source.GetUser() || name == LookUp(j.User).UID
	})
}

// onlyCaller reports whether it passes no job of any other user.
func (f Filter) onlyCaller(s Site) bool {
	return (f.Mine || len(f.Users) > 0) &&
		!slices.ContainsFunc(f.Users, func(name string) bool { return !s.meansCaller(name) })
}

func (s Site) meansCaller(name string) bool {
	return name != "" && (name == s.Caller || name == s.Login || name == LookUp(s.Login).UID)
}

func anyOf(wanted []string, values ...string) bool {
	return len(wanted) == 0 || slices.ContainsFunc(values, func(v string) bool { return slices.Contains(wanted, v) })
}

// An ID names a job, a whole array, or a step of either.
type ID struct {
	work.JobName
	Step string // a number or BatchStep; empty for the whole job
}

// BatchStep is the step that runs a job's script.
const BatchStep = "batch"

var stepSuffix = lazy.Regexp(`\.(\d{1,9}|batch|extern)$`)

// ParseIDs reads ids with commas or spaces between, such as 17, 17.0, 11_3 and 11_[3-4%2]. An error is the text
// that is not an id.
func ParseIDs(lists []string) (ids []ID, _ error) {
	const most = 100_000
	item := regexp.MustCompile(`(?:\[[^\]]*\]|[^\s,])+`)
	for _, text := range item.FindAllString(strings.Join(lists, " "), -1) {
		step := stepSuffix().FindString(text)
		names, err := work.ExpandJobNames(strings.TrimSuffix(text, step))
		if err != nil {
			return nil, fmt.Errorf("%.80s", text)
		}
		for _, name := range names {
			ids = append(ids, ID{name, strings.TrimPrefix(step, ".")})
		}
		if len(ids) > most {
			return nil, fmt.Errorf("%.80s (at most %d jobs may be named at once)", text, most)
		}
	}
	return ids, nil
}

// Names returns the jobs that some ids are of.
func Names(ids []ID) []work.JobName {
	return codec.Each(ids, func(id ID) work.JobName { return id.JobName })
}

// Aliases returns every name that stands for the job: its number, its array, and its place in the array.
func (j Job) Aliases() []work.JobName {
	names := []work.JobName{{ID: work.JobID(j.Source.GetNumber())}}
	if place := j.Source.GetArrayPlace(); place != nil {
		array := work.JobID(place.GetId())
		task := work.JobName{ID: array, Index: int(place.GetIndex()), Indexed: true}
		names = append(names, work.JobName{ID: array}, task)
	}
	return names
}
