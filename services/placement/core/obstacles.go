package core

import (
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/cluster"
)

// obstacles are what the jobs that had to wait in a round tell of those behind them.
type obstacles struct {
	pools  []*cluster.Pool // where none may pass, if jobs start strictly in line
	noRoom failures
}

// failures are the budgeted jobs of each budget that found no room. Its later jobs have no more
// rights, so one that asks for as much, for as long, will find none either.
type failures map[*cluster.Budget][]*cluster.Job

func (f *failures) add(j *cluster.Job) {
	if *f == nil {
		*f = failures{}
	}
	(*f)[j.Payer] = append((*f)[j.Payer], j)
}

func (f failures) covers(j *cluster.Job) bool {
	return slices.ContainsFunc(f[j.Payer], func(failed *cluster.Job) bool {
		return failed.Worker == j.Worker && failed.Model == j.Model && failed.Workers <= j.Workers && failed.Slice() <= j.Slice()
	})
}
