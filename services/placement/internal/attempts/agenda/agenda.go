// Package agenda keeps one deadline for each job, and finds the earliest.
package agenda

import (
	"cmp"
	"time"

	"github.com/tidwall/btree"

	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// An Agenda is a set of deadlines.
type Agenda struct {
	byTime *btree.BTreeG[entry]
	byJob  map[work.JobID]time.Time
}

type entry struct {
	at  time.Time
	job work.JobID
}

func before(a, b entry) bool { return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.job, b.job)) < 0 }

// New returns an empty agenda.
func New() *Agenda {
	return &Agenda{
		byTime: btree.NewBTreeGOptions(before, btree.Options{NoLocks: true}),
		byJob:  map[work.JobID]time.Time{},
	}
}

// Set replaces a job's deadline. The zero time removes it.
func (a *Agenda) Set(job work.JobID, at time.Time) {
	if old, ok := a.byJob[job]; ok {
		a.byTime.Delete(entry{old, job})
		delete(a.byJob, job)
	}
	if !at.IsZero() {
		a.byTime.Set(entry{at, job})
		a.byJob[job] = at
	}
}

// First returns the earliest deadline, which is the zero time if there is none.
func (a *Agenda) First() (work.JobID, time.Time) {
	first, _ := a.byTime.Min()
	return first.job, first.at
}
